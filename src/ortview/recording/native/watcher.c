/* Times and profiles the sessions of a process, by wrapping the functions of ORT's C API. */
#include "watcher.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "ort_slots.h"

enum {
  ONLY_TIMED = 0,
  IN_SESSION_PROFILE = -1,
  CHORES_PER_READING = 25,
  CHORES_EVERY_US = 10000,
  STUCK_US = 500000,
  TAIL_BYTES = 64,
};

typedef void *Status; /* NULL means success */
typedef const void *In;

typedef struct Session {
  struct Session *next;
  void *handle;
  int number;
  bool is_ours, is_profiling;
  Schedule schedule;
} Session;

/* A run in progress. */
typedef struct Call {
  struct Call *next;
  In session, options;
  bool has_own_options, is_turned_on;
  int file_number;
  int64_t start_ns;
} Call;

/* ORT cannot be asked whether session options have profiling on. */
typedef struct Options {
  struct Options *next;
  In handle;
  char *own_prefix; /* NULL unless the program turned profiling on */
  bool is_borrowed; /* a session is being created from them, with our profiling */
} Options;

/* The arguments of any of the four functions that create a session. */
typedef struct {
  enum slot slot;
  In env, model; /* the model is a path, if size is 0 */
  size_t size;
  void *container;
  void **out;
} Creation;

static Function original[RunOptionsDisableProfiling + 1];
#define ORT(slot, ...) ((Status(*)(__VA_ARGS__))original[slot])

static const char *ort_version;
static atomic_bool is_exiting, has_written_profiles;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards all that follows */
static Session *sessions;
static Options *known_options;
static Call *calls;
static int session_count, single_run_count;
static bool has_helper, profiles_its_own_runs;
static pthread_t helper;

/* Signals wait while a thread holds the lock, since a handler may call exit(). */
static sigset_t lock(void) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  pthread_mutex_lock(&mutex);
  return before;
}

static void unlock(const sigset_t *before) {
  pthread_mutex_unlock(&mutex);
  pthread_sigmask(SIG_SETMASK, before, NULL);
}

/* Holds the lock until the end of the enclosing block. */
#define LOCKED const sigset_t signals __attribute__((cleanup(unlock), unused)) = lock()

static bool succeeded(Status status) {
  if (status) ((void (*)(Status))original[ReleaseStatus])(status);
  return !status;
}

static Session *find_session(In handle) {
  Session *session = sessions;
  while (session && session->handle != handle) session = session->next;
  return session;
}

static void end_profiling(Session *session) {
  void *allocator;
  char *path;
  if (!session->is_profiling || !session->is_ours) return;
  session->is_profiling = false;
  if (succeeded(ORT(GetAllocatorWithDefaultOptions, void **)(&allocator)) &&
      succeeded(ORT(SessionEndProfiling, In, In, char **)(session->handle, allocator, &path))) {
    if (!is_exiting) count_first_events(&session->schedule, path);
    succeeded(ORT(AllocatorFree, In, In)(allocator, path));
  }
}

static void end_all_profiling(void) {
  for (Session *session = sessions; session; session = session->next) end_profiling(session);
}

static bool can_sample(void) {
  return original[RunOptionsDisableProfiling] && !profiles_its_own_runs && !has_given_up;
}

static void end_first_runs_if_enough(Session *session) {
  if (!session->is_profiling || !session->is_ours) return;
  if (!has_enough_first_runs(&session->schedule, can_sample())) return;
  Call *call = calls;
  while (call && call->session != session->handle) call = call->next;
  log_entry("{\"kind\":\"limit\",\"number\":%d,\"is_cut\":%d}\n", session->number, !!call);
  end_profiling(session);
}

static bool has_file(const char *name) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return access(path, F_OK) == 0;
}

static void *do_chores(void *unused) {
  for (long round = 0; !has_written_profiles; round++) {
    usleep(CHORES_EVERY_US);
    LOCKED;
    bool is_last = is_exiting;
    flush_runs();
    if (round % CHORES_PER_READING == 0) {
      has_given_up = !has_file("recording");
      log_entry("{\"kind\":\"resources\",\"at_ns\":%lld,\"rss_bytes\":%ld}\n",
                (long long)clock_ns(CLOCK_MONOTONIC), resident_bytes());
    }
    if (is_last)
      log_entry("{\"kind\":\"end\",\"at_ns\":%lld}\n", (long long)clock_ns(CLOCK_MONOTONIC));
    for (Session *session = sessions; session; session = session->next)
      end_first_runs_if_enough(session);
    /* ortview makes the file "stop" just before it ends the program. */
    if (is_last || has_given_up || has_file("stop")) end_all_profiling();
    has_written_profiles = is_last;
  }
  return unused;
}

/* Node, for one, exits without releasing its sessions. The helper writes their profiles, because
 * exit() may have interrupted this thread inside ORT or malloc, and then the helper gets stuck. */
static void at_exit(void) {
  clockid_t cpu_clock;
  if (!has_helper || has_written_profiles || pthread_getcpuclockid(helper, &cpu_clock)) return;
  is_exiting = true;
  int64_t cpu_ns = 0;
  for (int idle_us = 0; !has_written_profiles && idle_us < STUCK_US; idle_us += 1000) {
    usleep(1000);
    if (cpu_ns != clock_ns(cpu_clock)) idle_us = 0;
    cpu_ns = clock_ns(cpu_clock);
  }
}

/* Called after a session is made, so that at_exit runs before the destructors that it needs. */
static void start_helper(void) {
  if (has_helper) return;
  has_helper = !pthread_create(&helper, NULL, do_chores, NULL);
  atexit(at_exit);
}

static void forget_the_parent(void) {
  mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  sessions = NULL;
  calls = NULL;
  has_helper = false;
  forget_log();
}

static Options *options_entry(In handle) {
  Options *entry = known_options;
  while (entry && entry->handle != handle) entry = entry->next;
  if (entry || !(entry = calloc(1, sizeof *entry))) return entry;
  *entry = (Options){known_options, handle, NULL, false};
  return known_options = entry;
}

static void note_own_prefix(In handle, const char *prefix) {
  LOCKED;
  Options *entry = options_entry(handle);
  if (!entry) return;
  free(entry->own_prefix);
  entry->own_prefix = prefix ? strdup(prefix) : NULL;
}

/* Each profile holds a descriptor, and most of those must be left to the program. */
static bool has_spare_descriptor(void) {
  struct rlimit limit;
  rlim_t profiles = 0;
  for (Session *session = sessions; session; session = session->next)
    profiles += session->is_profiling;
  return !getrlimit(RLIMIT_NOFILE, &limit) && 8 * profiles < limit.rlim_cur;
}

/* Waits until no other thread is creating a session from these options. */
static Options *borrow(In handle) {
  for (;; usleep(1000)) {
    LOCKED;
    Options *entry = options_entry(handle);
    if (entry && entry->is_borrowed) continue;
    if (entry) entry->is_borrowed = true;
    return entry;
  }
}

static Status create_with(const Creation *c, In options) {
  switch (c->slot) {
    case CreateSession:
      return ORT(c->slot, In, In, In, void **)(c->env, c->model, options, c->out);
    case CreateSessionFromArray:
      return ORT(c->slot, In, In, size_t, In, void **)(c->env, c->model, c->size, options, c->out);
    case CreateSessionWithPrepackedWeightsContainer:
      return ORT(c->slot, In, In, In, In, void **)(c->env, c->model, options, c->container, c->out);
    default:
      return ORT(c->slot, In, In, size_t, In, In, void **)(c->env, c->model, c->size, options,
                                                           c->container, c->out);
  }
}

static void log_session(const Creation *c, const Session *session, const char *prefix,
                        const char *why_unprofiled, int64_t start_ns) {
  size_t tail_size = c->size < TAIL_BYTES ? c->size : TAIL_BYTES;
  char *path = path_in_hex(c->size ? "" : c->model), *prefix_hex = path_in_hex(prefix);
  char *tail = in_hex((const char *)c->model + c->size - tail_size, tail_size);
  if (path && prefix_hex && tail)
    log_entry(
        "{\"kind\":\"native-session\",\"number\":%d,\"is_ours\":%s,\"ort_version\":\"%s\","
        "\"path\":\"%s\",\"prefix\":\"%s\",\"size\":%zu,\"tail\":\"%s\",\"why_unprofiled\":\"%s\","
        "\"why_not_sampled\":%s,\"created\":[%lld,%lld]}\n",
        session->number, session->is_ours ? "true" : "false", ort_version, path, prefix_hex,
        c->size, tail, why_unprofiled,
        original[RunOptionsDisableProfiling]
            ? "null"
            : "\"ONNX Runtime can profile single runs only from version 1.25\"",
        (long long)start_ns, (long long)clock_ns(CLOCK_MONOTONIC));
  free(path), free(prefix_hex), free(tail);
}

/* Profiling is turned on in the program's own options, and off again afterwards. Before ORT 1.22,
 * a clone of them would lack their custom ops. */
static Status create_watched(const Creation *creation, In options, Options *entry) {
  char prefix[PATH_MAX];
  const char *why_unprofiled = "";
  Session session = {.is_ours = !entry->own_prefix || strstr(entry->own_prefix, folder)};
  {
    LOCKED;
    session.number = session_count++;
    if (!has_spare_descriptor()) why_unprofiled = "Its profile would need a file descriptor";
    if (profiles_its_own_runs) why_unprofiled = "The program profiles single runs itself";
  }
  snprintf(prefix, sizeof prefix, "%s/native-%d-%d-", folder, getpid(), session.number);
  bool turns_on = !entry->own_prefix && !why_unprofiled[0] &&
                  succeeded(ORT(EnableProfiling, In, In)(options, prefix));
  int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
  Status status = create_with(creation, options);
  if (turns_on) succeeded(ORT(DisableProfiling, In)(options));
  session.schedule.is_on_device = has_accelerator();
  LOCKED;
  Session *added = status ? NULL : malloc(sizeof *added);
  if (added) {
    session.next = sessions;
    session.handle = *creation->out;
    session.is_profiling = turns_on || entry->own_prefix;
    *(sessions = added) = session;
    log_session(creation, added, entry->own_prefix ? entry->own_prefix : prefix, why_unprofiled,
                start_ns);
    start_helper();
  }
  entry->is_borrowed = false;
  return status;
}

static void release_options(In handle) {
  {
    LOCKED;
    Options **link = &known_options;
    while (*link && (*link)->handle != handle) link = &(*link)->next;
    Options *entry = *link;
    if (entry) {
      *link = entry->next;
      free(entry->own_prefix);
      free(entry);
    }
  }
  ((void (*)(In))original[ReleaseSessionOptions])(handle);
}

static Status create(const Creation *creation, In given) {
  void *defaults = NULL;
  if (!given) succeeded(ORT(CreateSessionOptions, void **)(&defaults));
  In options = given ? given : defaults;
  Options *entry = options ? borrow(options) : NULL;
  Status status = entry ? create_watched(creation, options, entry) : create_with(creation, given);
  if (defaults) release_options(defaults);
  return status;
}

static Status create_from_path(In env, In path, In options, void **out) {
  return create(&(Creation){CreateSession, env, path, 0, NULL, out}, options);
}

static Status create_from_array(In env, In model, size_t size, In options, void **out) {
  Creation creation = {CreateSessionFromArray, env, model, size, NULL, out};
  return size ? create(&creation, options) : create_with(&creation, options);
}

static Status create_from_path_sharing(In env, In path, In options, void *container, void **out) {
  enum slot slot = CreateSessionWithPrepackedWeightsContainer;
  return create(&(Creation){slot, env, path, 0, container, out}, options);
}

static Status create_from_array_sharing(In env, In model, size_t size, In options, void *container,
                                        void **out) {
  enum slot slot = CreateSessionFromArrayWithPrepackedWeightsContainer;
  Creation creation = {slot, env, model, size, container, out};
  return size ? create(&creation, options) : create_with(&creation, options);
}

static void turn_off(Call *call) {
  if (call->is_turned_on) succeeded(ORT(RunOptionsDisableProfiling, In)(call->options));
  call->is_turned_on = false;
}

/* Profiling is turned on in the program's own options, so that their terminate flag still works. */
static void turn_on(Call *call) {
  char prefix[PATH_MAX];
  if (!call->options && !succeeded(ORT(CreateRunOptions, In *)(&call->options))) return;
  snprintf(prefix, sizeof prefix, "%s-run%d", log_stem, ++single_run_count);
  call->is_turned_on = succeeded(ORT(RunOptionsEnableProfiling, In, In)(call->options, prefix));
  if (call->is_turned_on) call->file_number = single_run_count;
}

/* Returns NULL if the session is not watched. */
static Call *begin_call(In handle, In options) {
  LOCKED;
  Session *session = find_session(handle);
  Call *call = session ? malloc(sizeof *call) : NULL;
  if (!call) return NULL;
  *call = (Call){calls, handle, options, options, false, ONLY_TIMED, clock_ns(CLOCK_MONOTONIC)};
  bool is_alone = true;
  for (Call *other = calls; other && options; other = other->next)
    if (other->options == options) turn_off(other), is_alone = false;
  if (session->is_profiling)
    call->file_number = IN_SESSION_PROFILE;
  else if (is_alone && session->schedule.events_per_run && can_sample() &&
           is_due(&session->schedule, call->start_ns))
    turn_on(call);
  return calls = call;
}

static Status end_call(Call *call, Status status) {
  int64_t end_ns = clock_ns(CLOCK_MONOTONIC);
  if (!call) return status;
  LOCKED;
  Call **link = &calls;
  while (*link && *link != call) link = &(*link)->next;
  if (*link) *link = call->next;
  turn_off(call);
  if (call->options && !call->has_own_options)
    ((void (*)(In))original[ReleaseRunOptions])(call->options);
  Session *session = find_session(call->session);
  if (session) {
    log_run(session->number, call->start_ns, end_ns, call->file_number);
    if (status) log_entry("{\"kind\":\"failed\",\"number\":%d}\n", session->number);
    if (session->is_profiling) note_first_run(&session->schedule, call->start_ns, end_ns);
  }
  free(call);
  return status;
}

static Status run(In handle, In options, In input_names, In inputs, size_t input_count,
                  In output_names, size_t output_count, In outputs) {
  Call *call = begin_call(handle, options);
  Status status = ORT(Run, In, In, In, In, size_t, In, size_t, In)(
      handle, call ? call->options : options, input_names, inputs, input_count, output_names,
      output_count, outputs);
  return end_call(call, status);
}

static Status run_with_binding(In handle, In options, In binding) {
  Call *call = begin_call(handle, options);
  return end_call(call,
                  ORT(RunWithBinding, In, In, In)(handle, call ? call->options : options, binding));
}

typedef void (*Callback)(void *user_data, void *outputs, size_t count, Status status);

typedef struct {
  Call *call;
  Callback callback;
  void *user_data;
} AsyncRun;

static void after_async_run(void *context, void *outputs, size_t count, Status status) {
  AsyncRun ended = *(AsyncRun *)context;
  free(context);
  end_call(ended.call, status);
  ended.callback(ended.user_data, outputs, count, status);
}

static Status run_async(In handle, In options, In input_names, In inputs, size_t input_count,
                        In output_names, size_t output_count, In outputs, Callback callback,
                        void *user_data) {
  AsyncRun *context = malloc(sizeof *context);
  Call *call = context ? begin_call(handle, options) : NULL;
  if (context) *context = (AsyncRun){call, callback, user_data};
  Status status = ORT(RunAsync, In, In, In, In, size_t, In, size_t, In, Callback, In)(
      handle, call ? call->options : options, input_names, inputs, input_count, output_names,
      output_count, outputs, context ? after_async_run : callback,
      context ? (void *)context : user_data);
  if (status) end_call(call, status), free(context);
  return status;
}

static void release_session(In handle) {
  {
    LOCKED;
    Session **link = &sessions;
    while (*link && (*link)->handle != handle) link = &(*link)->next;
    Session *session = *link;
    if (session) {
      flush_runs();
      *link = session->next;
      free(session);
    }
  }
  ((void (*)(In))original[ReleaseSession])(handle); /* which writes its profile */
}

static bool is_profiled_by_us(In handle) {
  LOCKED;
  return find_session(handle) && find_session(handle)->is_ours;
}

/* A program that did not turn profiling on gets no file name, as without ortview. */
static Status session_end_profiling(In handle, In allocator, char **path) {
  if (!is_profiled_by_us(handle))
    return ORT(SessionEndProfiling, In, In, char **)(handle, allocator, path);
  Status status = ORT(AllocatorAlloc, In, size_t, char **)(allocator, 1, path);
  if (!status) **path = 0;
  return status;
}

static Status enable_profiling(In options, const char *prefix) {
  note_own_prefix(options, prefix);
  return ORT(EnableProfiling, In, In)(options, prefix);
}

static Status disable_profiling(In options) {
  note_own_prefix(options, NULL);
  return ORT(DisableProfiling, In)(options);
}

static Status add_config_entry(In options, const char *key, const char *value) {
  if (key && value && !strcmp(key, "session.enable_profiling"))
    note_own_prefix(options, value[0] ? value : NULL);
  return ORT(AddSessionConfigEntry, In, In, In)(options, key, value);
}

static Status clone_options(In options, void **copy) {
  Options *entry = options ? borrow(options) : NULL;
  Status status = ORT(CloneSessionOptions, In, void **)(options, copy);
  if (entry && !status) note_own_prefix(*copy, entry->own_prefix);
  LOCKED;
  if (entry) entry->is_borrowed = false;
  return status;
}

/* ORT does not profile a single run while its session is being profiled. */
static Status enable_run_profiling(In options, const char *prefix) {
  LOCKED;
  if (strncmp(prefix, folder, strlen(folder))) { /* or else the Python watcher is asking */
    profiles_its_own_runs = true;
    end_all_profiling();
  }
  return ORT(RunOptionsEnableProfiling, In, In)(options, prefix);
}

/* The table is changed in place, and only that of the first ORT in a process. */
void wrap_api(const ApiBase *base) {
  LOCKED;
  int major, api = 0;
  Dl_info library;
  if (original[Run] || sscanf(base->GetVersionString(), "%d.%d", &major, &api) != 2 || api < 8)
    return;
  size_t slots = 1 + CreateSessionFromArrayWithPrepackedWeightsContainer;
  if (api >= 16) slots = 1 + (api >= 25 ? RunOptionsDisableProfiling : RunAsync);
  Function *table = base->GetApi(8);
  uintptr_t first_page = (uintptr_t)table & ~(uintptr_t)(getpagesize() - 1);
  size_t size = (uintptr_t)(table + slots) - first_page;
  if (!table || mprotect((void *)first_page, size, PROT_READ | PROT_WRITE)) return;
  /* The helper thread must not outlive ORT's code. */
  if (dladdr(table, &library)) dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  memcpy(original, table, slots * sizeof *table);
  ort_version = base->GetVersionString();
  const char *limit = getenv("ORTVIEW_WATCH_EVENTS");
  max_events = limit && atol(limit) > 0 ? atol(limit) : 0;
  pthread_atfork(NULL, NULL, forget_the_parent);
  table[CreateSession] = (Function)create_from_path;
  table[CreateSessionFromArray] = (Function)create_from_array;
  table[CreateSessionWithPrepackedWeightsContainer] = (Function)create_from_path_sharing;
  table[CreateSessionFromArrayWithPrepackedWeightsContainer] = (Function)create_from_array_sharing;
  table[Run] = (Function)run;
  table[RunWithBinding] = (Function)run_with_binding;
  table[ReleaseSession] = (Function)release_session;
  table[SessionEndProfiling] = (Function)session_end_profiling;
  table[EnableProfiling] = (Function)enable_profiling;
  table[DisableProfiling] = (Function)disable_profiling;
  table[AddSessionConfigEntry] = (Function)add_config_entry;
  table[ReleaseSessionOptions] = (Function)release_options;
  table[CloneSessionOptions] = (Function)clone_options;
  if (slots > RunAsync) table[RunAsync] = (Function)run_async;
  if (slots > RunOptionsEnableProfiling)
    table[RunOptionsEnableProfiling] = (Function)enable_run_profiling;
}
