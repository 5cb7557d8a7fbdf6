// Runs a model on several threads. Its arguments are the model, a count of runs, and a variant.
#include <onnxruntime_cxx_api.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>
#include <thread>
#include <vector>

static float run(Ort::Session &session, long count, bool is_async = false) {
  std::vector<float> image(28 * 28, 0.5f);
  const int64_t shape[] = {1, 1, 28, 28};
  Ort::AllocatorWithDefaultOptions allocator;
  auto input_name = session.GetInputNameAllocated(0, allocator);
  auto output_name = session.GetOutputNameAllocated(0, allocator);
  const char *in = input_name.get(), *out = output_name.get();
  auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  auto input = Ort::Value::CreateTensor(memory, image.data(), image.size(), shape, 4);
  float first = 0;
  for (long i = 0; i < count; i++) {
    Ort::Value output{nullptr};
    std::atomic<bool> is_done{!is_async};
    auto done = [](void *flag, OrtValue **, size_t, OrtStatusPtr) {
      *static_cast<std::atomic<bool> *>(flag) = true;
    };
    Ort::RunOptions options;
    if (is_async)
      session.RunAsync(options, &in, &input, 1, &out, &output, 1, done, &is_done);
    else
      session.Run(options, &in, &input, 1, &out, &output, 1);
    while (!is_done) usleep(100);
    first = output.GetTensorData<float>()[0];
  }
  return first;
}

int main(int, char **arguments) {
  const std::string variant = arguments[3];
  const long count = std::stol(arguments[2]);
  Ort::Env environment;
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1).SetGraphOptimizationLevel(ORT_DISABLE_ALL);
  if (variant == "own") options.EnableProfiling("own");
  if (variant == "async") options.SetIntraOpNumThreads(2);
  std::vector<Ort::Session> others;
  for (int i = 0; i < 300 && variant == "many"; i++)
    others.emplace_back(environment, arguments[1], options);
  std::vector<Ort::SessionOptions> own(variant == "many-own" ? 40 : 0);
  for (size_t i = 0; i < own.size(); i++)
    own[i].EnableProfiling(("own_" + std::to_string(i)).c_str());
  for (auto &one : own) Ort::Session(environment, arguments[1], one);
  std::ifstream file(arguments[1], std::ios::binary);
  const std::vector<char> bytes{std::istreambuf_iterator<char>(file), {}};
  Ort::Session session = variant == "memory"
                             ? Ort::Session(environment, bytes.data(), bytes.size(), options)
                             : Ort::Session(environment, arguments[1], options);
  if (variant == "threads") {
    std::vector<std::thread> threads;
    for (int i = 0; i < 6; i++) threads.emplace_back([&] { run(session, count); });
    for (auto &thread : threads) thread.join();
  }
  if (variant == "interrupted") {
    std::signal(SIGALRM, [](int) { std::exit(7); });
    ualarm(300000, 0);
    while (true) run(session, count);
  }
  if (variant == "failing") {
    const char *name = "absent";
    OrtValue *output = nullptr;
    Ort::GetApi().ReleaseStatus(
        Ort::GetApi().Run(session, nullptr, nullptr, nullptr, 0, &name, 1, &output));
  }
  while (variant == "server") {
    run(session, count);
    usleep(10000);
  }
  if (variant == "fork" && fork() == 0) _exit(run(session, count) < 0);
  wait(nullptr);
  std::printf("%f\n", run(session, count, variant == "async"));
  if (variant == "own" || variant == "end") {
    Ort::AllocatorWithDefaultOptions allocator;
    std::printf("%.3s\n", session.EndProfilingAllocated(allocator).get());
  }
  if (variant == "exit") std::exit(7);  // without releasing the session
  return 0;
}
