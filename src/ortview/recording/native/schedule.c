/* Decides which runs are profiled, as the Python watcher's schedule.py does. The sizes of inputs
 * are not known here, so later runs are sampled by time alone. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#include "watcher.h"

enum {
  DEFAULT_EVENTS = 80000,
  EVENT_BYTES = 2400,
  SHORTEST_EVENT_NS = 1000,
  FEWEST_RUNS = 5,
  COST_PER_EVENT_NS = 14000,
  COST_PER_FILE_NS = 400000,
  PAUSE_PER_COST = 333,
  AGE_PER_PAUSE = 100,
};
static const int64_t SECOND_NS = 1000000000;

long max_events;
static long events_of_all_sessions, sampled_sessions;

long resident_bytes(void) {
  long pages = 0;
  FILE *file = fopen("/proc/self/statm", "re");
  if (!file) return 0;
  if (fscanf(file, "%*d %ld", &pages) != 1) pages = 0;
  fclose(file);
  return pages * getpagesize();
}

void note_first_run(Schedule *schedule, int64_t start_ns, int64_t end_ns) {
  if (!schedule->first_runs++) schedule->began_ns = start_ns;
  schedule->first_runs_ns += end_ns - start_ns;
}

/* ORT never says how many events it holds. Time and memory each give an upper limit. */
static bool is_memory_full(Schedule *schedule) {
  long limit = max_events ? max_events : DEFAULT_EVENTS, resident = resident_bytes();
  if (!schedule->first_resident_bytes) schedule->first_resident_bytes = resident;
  if (schedule->first_runs_ns / SHORTEST_EVENT_NS + 2 * schedule->first_runs < limit) return false;
  return !resident || resident - schedule->first_resident_bytes >= limit * EVENT_BYTES;
}

/* ORT loads this library together with any accelerator's. */
bool has_accelerator(void) {
  void *library = dlopen("libonnxruntime_providers_shared.so", RTLD_LAZY | RTLD_NOLOAD);
  if (library) dlclose(library);
  dlerror();
  return library;
}

bool has_enough_first_runs(Schedule *schedule, bool can_sample) {
  if (!schedule->first_runs) return false;
  if (is_memory_full(schedule)) return true;
  int64_t waited_ns = clock_ns(CLOCK_MONOTONIC) - schedule->began_ns;
  if (!can_sample || max_events) return false;
  if (schedule->is_on_device) return waited_ns > 30 * SECOND_NS;
  bool has_some = schedule->first_runs >= FEWEST_RUNS && schedule->first_runs_ns >= SECOND_NS / 4;
  return has_some || waited_ns > 3 * SECOND_NS / 2;
}

void count_first_events(Schedule *schedule, const char *profile) {
  FILE *file = fopen(profile, "re");
  if (!file) return;
  for (int c; (c = getc_unlocked(file)) != EOF;) schedule->events += c == '\n';
  fclose(file);
  events_of_all_sessions += schedule->events;
  schedule->events_per_run = schedule->events / (schedule->first_runs + !schedule->first_runs) + 1;
}

bool is_due(Schedule *schedule, int64_t now_ns) {
  if (max_events ? schedule->events < max_events : events_of_all_sessions < DEFAULT_EVENTS) {
    schedule->events += schedule->events_per_run;
    events_of_all_sessions += schedule->events_per_run;
    return true;
  }
  if (now_ns < schedule->due_ns) return false;
  sampled_sessions += !schedule->due_ns;
  int64_t cost_ns = schedule->events_per_run * COST_PER_EVENT_NS + COST_PER_FILE_NS;
  int64_t pause_ns = (now_ns - schedule->began_ns) / AGE_PER_PAUSE;
  if (pause_ns > 30 * SECOND_NS) pause_ns = 30 * SECOND_NS;
  if (pause_ns < SECOND_NS) pause_ns = SECOND_NS;
  if (pause_ns < sampled_sessions * cost_ns * PAUSE_PER_COST)
    pause_ns = sampled_sessions * cost_ns * PAUSE_PER_COST;
  schedule->due_ns = now_ns + pause_ns;
  return true;
}
