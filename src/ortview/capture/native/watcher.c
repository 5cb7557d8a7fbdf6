/* Profiles every ONNX Runtime session of a process, by wrapping the functions of ORT's C API.
 *
 * The dynamic linker loads this through LD_AUDIT, which also sees lookups by dlsym. It writes the
 * same log as the Python watcher. An audit library has a libc of its own, which does not know of
 * the program's threads, so this uses neither malloc nor stdio streams.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "ort_slots.h"

enum {
  SLOTS = CreateSessionFromArrayWithPrepackedWeightsContainer + 1,
  OLDEST_API = 8, /* the first that has all those slots */
  MOST_SESSIONS = 1024,
  MOST_PROFILED_OPTIONS = 32,
  MOST_WAITING_RUNS = 256,
  DEFAULT_MAX_EVENTS = 100000,
  EVENTS_BESIDE_NODES = 2,
  SHORTEST_EVENT_NS = 1000,
  FLUSH_EVERY_NS = 100000000,
  TAIL_BYTES = 64,
};

typedef void *Status; /* NULL means success */
typedef void (*Function)(void);
typedef struct {
  Function *(*GetApi)(uint32_t version);
  const char *(*GetVersionString)(void);
} ApiBase;
typedef struct {
  void *handle; /* NULL in a free entry */
  int number;
  bool is_ours, is_profiling;
  long events, events_per_run;
} Session;
typedef struct {
  const void *options;
  char prefix[PATH_MAX];
} ProfiledOptions;
/* The arguments of any of the four functions that create a session. */
typedef struct {
  enum slot slot;
  const void *env;
  const void *model; /* a path, if size is 0 */
  size_t size;
  void *container;
  void **out;
} Creation;

static Function original[SLOTS];
#define ORT(slot, ...) ((Status(*)(__VA_ARGS__))original[slot])

static const ApiBase *(*original_get_base)(void);
static const char *ort_version = "";
static struct link_map *program;
static bool is_ort_loaded;
static char folder[PATH_MAX - 64];
static long max_events;

static atomic_flag busy = ATOMIC_FLAG_INIT; /* guards all that follows */
static pid_t owner;                         /* a forked child starts afresh */
static char log_path[PATH_MAX];
static Session sessions[MOST_SESSIONS];
static int session_count, used_entries;
static ProfiledOptions profiled_options[MOST_PROFILED_OPTIONS];
static char runs[MOST_WAITING_RUNS * 80];
static int runs_length, waiting_runs;
static int64_t flushed_ns;
static bool ends_at_exit;

static int64_t clock_ns(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* The log is opened for each entry, since the program may close any descriptor. */
static void append(const char *text, int length) {
  int file = open(log_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return;
  ssize_t written = write(file, text, (size_t)length);
  (void)written;
  close(file);
}

#define LOG(...)                                                       \
  do {                                                                 \
    static char line[sizeof runs + 6 * PATH_MAX];                      \
    int length = snprintf(line, sizeof line, __VA_ARGS__);             \
    if (length > 0 && length < (int)sizeof line) append(line, length); \
  } while (0)

/* Paths are logged in hexadecimal, since they need not be UTF-8. */
static const char *in_hex(char *out, const void *bytes, size_t length) {
  for (size_t i = 0; i < length; i++) sprintf(out + 2 * i, "%02x", ((const uint8_t *)bytes)[i]);
  out[2 * length] = 0;
  return out;
}

static const char *path_in_hex(char *out, const char *path) {
  char absolute[PATH_MAX] = "";
  if (path[0] && path[0] != '/' && getcwd(absolute, sizeof absolute - 1)) strcat(absolute, "/");
  strncat(absolute, path, sizeof absolute - strlen(absolute) - 1);
  return in_hex(out, absolute, strlen(absolute));
}

static void forget_the_parent(void) {
  memset(sessions, 0, sizeof sessions);
  used_entries = runs_length = waiting_runs = log_path[0] = 0;
  atomic_flag_clear(&busy);
  owner = getpid();
}

static void lock(void) {
  if (owner != getpid()) forget_the_parent();
  while (atomic_flag_test_and_set(&busy)) sched_yield();
}

static void unlock(void) { atomic_flag_clear(&busy); }

static void begin_log(void) {
  if (log_path[0]) return;
  long long now_ns = clock_ns(CLOCK_MONOTONIC);
  snprintf(log_path, sizeof log_path, "%s/%d-native%llx.log", folder, owner, now_ns);
  LOG("{\"kind\":\"process\",\"pid\":%d,\"unix_offset_ns\":%lld}\n", owner,
      (long long)(clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC)));
}

static void flush_runs(void) {
  if (waiting_runs) LOG("{\"kind\":\"runs\",\"rows\":[%s]}\n", runs + 1);
  runs_length = waiting_runs = 0;
}

static Session *find_session(const void *handle) {
  for (int i = 0; i < used_entries; i++)
    if (sessions[i].handle == handle) return &sessions[i];
  return NULL;
}

static ProfiledOptions *find_options(const void *options) {
  for (int i = 0; i < MOST_PROFILED_OPTIONS; i++)
    if (profiled_options[i].options == options) return &profiled_options[i];
  return NULL;
}

static bool succeeded(Status status) {
  if (status) ((void (*)(Status))original[ReleaseStatus])(status);
  return !status;
}

static void end_profiling(Session *session) {
  void *allocator;
  char *path;
  if (!session->is_profiling || !session->is_ours) return;
  session->is_profiling = false;
  if (succeeded(ORT(GetAllocatorWithDefaultOptions, void **)(&allocator)) &&
      succeeded(
          ORT(SessionEndProfiling, void *, void *, char **)(session->handle, allocator, &path)))
    succeeded(ORT(AllocatorFree, void *, void *)(allocator, path));
}

static void end_all_profiling(void) {
  for (int i = 0; i < used_entries; i++)
    if (sessions[i].handle) end_profiling(&sessions[i]);
}

/* Node, for one, exits without releasing its sessions. */
static void at_exit(void *unused) {
  (void)unused;
  lock();
  if (log_path[0]) {
    flush_runs();
    LOG("{\"kind\":\"end\",\"at_ns\":%lld}\n", (long long)clock_ns(CLOCK_MONOTONIC));
    if (is_ort_loaded) end_all_profiling();
  }
  unlock();
}

/* Registered after a session is made, it runs before the destructors that the session needs. */
static void register_at_exit(void) {
  int (*add)(void (*)(void *), void *, void *);
  if (ends_at_exit || !program) return;
  *(void **)&add = dlsym(program, "__cxa_atexit");
  ends_at_exit = add && add(at_exit, NULL, NULL) == 0;
}

static uint64_t read_varint(const uint8_t **at, const uint8_t *end) {
  uint64_t value = 0;
  for (int shift = 0; *at < end && shift < 64; shift += 7) {
    value |= (uint64_t)(**at & 0x7f) << shift;
    if (*(*at)++ < 0x80) break;
  }
  return value;
}

/* The nodes of an ONNX model: field 1 of its field 7. It is 0 for any other format. */
static long count_nodes(const uint8_t *at, const uint8_t *end, bool is_graph) {
  long nodes = 0;
  while (at < end) {
    uint64_t tag = read_varint(&at, end), length = read_varint(&at, end);
    if ((tag & 7) == 0) continue;
    if ((tag & 7) != 2 || length > (uint64_t)(end - at)) return 0;
    if (is_graph)
      nodes += tag >> 3 == 1;
    else if (tag >> 3 == 7)
      nodes += count_nodes(at, at + length, true);
    at += length;
  }
  return nodes;
}

static long nodes_of(const Creation *creation) {
  const uint8_t *content = creation->model;
  if (creation->size) return count_nodes(content, content + creation->size, false);
  struct stat status;
  int file = open(creation->model, O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  size_t size = fstat(file, &status) ? 0 : (size_t)status.st_size;
  void *mapped = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (mapped == MAP_FAILED) return 0;
  long nodes = count_nodes(mapped, (const uint8_t *)mapped + size, false);
  munmap(mapped, size);
  return nodes;
}

static Status create_with(const Creation *c, const void *options) {
  typedef const void *In;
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

/* A copy of the program's options with profiling on, or NULL. */
static void *with_profiling(const void *options, const char *prefix) {
  void *copy;
  Status made = options ? ORT(CloneSessionOptions, const void *, void **)(options, &copy)
                        : ORT(CreateSessionOptions, void **)(&copy);
  if (!succeeded(made)) return NULL;
  if (succeeded(ORT(EnableProfiling, void *, const char *)(copy, prefix))) return copy;
  ((void (*)(void *))original[ReleaseSessionOptions])(copy);
  return NULL;
}

static void log_session(const Creation *c, const Session *session, const char *prefix,
                        int64_t start_ns, int64_t end_ns) {
  static char path[2 * PATH_MAX], prefix_hex[2 * PATH_MAX], tail[2 * TAIL_BYTES + 1];
  size_t tail_size = c->size < TAIL_BYTES ? c->size : TAIL_BYTES;
  LOG("{\"kind\":\"native-session\",\"number\":%d,\"is_ours\":%s,\"ort_version\":\"%s\","
      "\"path\":\"%s\",\"prefix\":\"%s\",\"size\":%zu,\"tail\":\"%s\",\"created\":[%lld,%lld]}\n",
      session->number, session->is_ours ? "true" : "false", ort_version,
      path_in_hex(path, c->size ? "" : c->model), path_in_hex(prefix_hex, prefix), c->size,
      in_hex(tail, (const char *)c->model + c->size - tail_size, tail_size), (long long)start_ns,
      (long long)end_ns);
}

static Status create(const Creation *creation, const void *options) {
  char prefix[PATH_MAX];
  lock();
  const ProfiledOptions *own = options ? find_options(options) : NULL;
  int number = session_count++;
  if (own)
    strcpy(prefix, own->prefix);
  else
    snprintf(prefix, sizeof prefix, "%s/native-%d-%d-", folder, owner, number);
  unlock();

  void *copy = own ? NULL : with_profiling(options, prefix);
  int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
  Status status = create_with(creation, copy ? copy : options);
  int64_t end_ns = clock_ns(CLOCK_MONOTONIC);
  if (copy) ((void (*)(void *))original[ReleaseSessionOptions])(copy);
  if (status) return status;

  long nodes = nodes_of(creation);
  lock();
  Session *session = find_session(NULL);
  if (!session && used_entries < MOST_SESSIONS) session = &sessions[used_entries++];
  if (session) {
    bool is_ours = strncmp(prefix, folder, strlen(folder)) == 0;
    long events_per_run = nodes ? nodes + EVENTS_BESIDE_NODES : LONG_MAX;
    *session = (Session){*creation->out, number, is_ours, own || copy, 0, events_per_run};
    begin_log();
    log_session(creation, session, prefix, start_ns, end_ns);
    register_at_exit();
  }
  unlock();
  return NULL;
}

static Status create_from_path(const void *env, const char *path, const void *options, void **out) {
  return create(&(Creation){CreateSession, env, path, 0, NULL, out}, options);
}

static Status create_from_array(const void *env, const void *model, size_t size,
                                const void *options, void **out) {
  Creation creation = {CreateSessionFromArray, env, model, size, NULL, out};
  return size ? create(&creation, options) : create_with(&creation, options);
}

static Status create_from_path_sharing(const void *env, const char *path, const void *options,
                                       void *container, void **out) {
  enum slot slot = CreateSessionWithPrepackedWeightsContainer;
  return create(&(Creation){slot, env, path, 0, container, out}, options);
}

static Status create_from_array_sharing(const void *env, const void *model, size_t size,
                                        const void *options, void *container, void **out) {
  enum slot slot = CreateSessionFromArrayWithPrepackedWeightsContainer;
  Creation creation = {slot, env, model, size, container, out};
  return size ? create(&creation, options) : create_with(&creation, options);
}

/* ortview makes this file just before it ends the program. */
static bool is_asked_to_stop(void) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/stop", folder);
  return access(path, F_OK) == 0;
}

static void note_run(const void *handle, int64_t start_ns) {
  int64_t end_ns = clock_ns(CLOCK_MONOTONIC);
  lock();
  Session *session = handle ? find_session(handle) : NULL;
  if (session) {
    runs_length += sprintf(runs + runs_length, ",[%d,%ld,%lld,%lld,0]", session->number,
                           syscall(SYS_gettid), (long long)start_ns, (long long)end_ns);
    long most = (end_ns - start_ns) / SHORTEST_EVENT_NS + EVENTS_BESIDE_NODES;
    session->events += most < session->events_per_run ? most : session->events_per_run;
    if (session->is_profiling && session->is_ours && session->events >= max_events) {
      LOG("{\"kind\":\"limit\",\"number\":%d}\n", session->number);
      end_profiling(session);
    }
    if (++waiting_runs == MOST_WAITING_RUNS || end_ns - flushed_ns > FLUSH_EVERY_NS) {
      flush_runs();
      flushed_ns = end_ns;
      if (is_asked_to_stop()) end_all_profiling();
    }
  }
  unlock();
}

static Status run(void *handle, const void *options, const void *input_names, const void *inputs,
                  size_t input_count, const void *output_names, size_t output_count,
                  void *outputs) {
  typedef const void *In;
  int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
  Status status = ORT(Run, In, In, In, In, size_t, In, size_t, In)(
      handle, options, input_names, inputs, input_count, output_names, output_count, outputs);
  note_run(handle, start_ns);
  return status;
}

static Status run_with_binding(void *handle, const void *options, const void *binding) {
  int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
  Status status = ORT(RunWithBinding, void *, const void *, const void *)(handle, options, binding);
  note_run(handle, start_ns);
  return status;
}

static void release_session(void *handle) {
  lock();
  Session *session = handle ? find_session(handle) : NULL;
  if (session) {
    flush_runs();
    session->handle = NULL;
  }
  unlock();
  ((void (*)(void *))original[ReleaseSession])(handle); /* which writes its profile */
}

/* A program that did not turn profiling on gets no file name, as without ortview. */
static Status session_end_profiling(void *handle, void *allocator, char **path) {
  lock();
  const Session *session = handle ? find_session(handle) : NULL;
  bool is_ours = session && session->is_ours;
  unlock();
  if (!is_ours) return ORT(SessionEndProfiling, void *, void *, char **)(handle, allocator, path);
  Status status = ORT(AllocatorAlloc, void *, size_t, char **)(allocator, 1, path);
  if (!status) **path = 0;
  return status;
}

/* ORT cannot be asked whether options have profiling on. A NULL prefix means that they do not. */
static void note_options(const void *options, const char *prefix) {
  ProfiledOptions *entry = find_options(options);
  if (!entry && prefix) entry = find_options(NULL);
  if (!entry) return;
  entry->options = prefix ? options : NULL;
  if (prefix && prefix != entry->prefix) strncpy(entry->prefix, prefix, sizeof entry->prefix - 1);
}

static void lock_and_note_options(const void *options, const char *prefix) {
  lock();
  note_options(options, prefix);
  unlock();
}

static Status enable_profiling(void *options, const char *prefix) {
  lock_and_note_options(options, prefix);
  return ORT(EnableProfiling, void *, const char *)(options, prefix);
}

static Status disable_profiling(void *options) {
  lock_and_note_options(options, NULL);
  return ORT(DisableProfiling, void *)(options);
}

static void release_options(void *options) {
  lock_and_note_options(options, NULL);
  ((void (*)(void *))original[ReleaseSessionOptions])(options);
}

static Status clone_options(const void *options, void **copy) {
  Status status = ORT(CloneSessionOptions, const void *, void **)(options, copy);
  lock();
  const ProfiledOptions *own = status || !options ? NULL : find_options(options);
  if (own) note_options(*copy, own->prefix);
  unlock();
  return status;
}

static void wrap(const ApiBase *base) {
  Function *table = base->GetApi(OLDEST_API);
  if (!table) return;
  uintptr_t first_page = (uintptr_t)table & ~(uintptr_t)(getpagesize() - 1);
  size_t size = (uintptr_t)(table + SLOTS) - first_page;
  if (mprotect((void *)first_page, size, PROT_READ | PROT_WRITE)) return;
  memcpy(original, table, sizeof original);
  ort_version = base->GetVersionString();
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
  table[ReleaseSessionOptions] = (Function)release_options;
  table[CloneSessionOptions] = (Function)clone_options;
}

static const ApiBase *get_base(void) {
  const ApiBase *base = original_get_base();
  lock();
  if (!original[Run]) wrap(base);
  unlock();
  return base;
}

static uintptr_t ort_cookie;

unsigned la_version(unsigned version) {
  const char *given = getenv("ORTVIEW_WATCH_FOLDER"), *limit = getenv("ORTVIEW_WATCH_EVENTS");
  if (given && strlen(given) < sizeof folder) strcpy(folder, given);
  max_events = limit && atol(limit) > 0 ? atol(limit) : DEFAULT_MAX_EVENTS;
  owner = getpid();
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

unsigned la_objopen(struct link_map *map, Lmid_t space, uintptr_t *cookie) {
  (void)cookie;
  if (space == LM_ID_BASE && !program) program = map; /* the executable comes first */
  bool may_be_ort = folder[0] && strstr(map->l_name, "libonnxruntime");
  return LA_FLG_BINDFROM | (may_be_ort ? LA_FLG_BINDTO : 0);
}

unsigned la_objclose(uintptr_t *cookie) {
  if (*cookie == ort_cookie) is_ort_loaded = false;
  return 0;
}

/* Only the first ORT of a process is wrapped. */
uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *from, uintptr_t *to,
                       unsigned *flags, const char *name) {
  (void)index, (void)from;
  *flags |= LA_SYMB_NOPLTENTER | LA_SYMB_NOPLTEXIT;
  if (!folder[0] || strcmp(name, "OrtGetApiBase")) return symbol->st_value;
  if (!original_get_base) {
    original_get_base = (const ApiBase *(*)(void))symbol->st_value;
    ort_cookie = *to;
    is_ort_loaded = true;
  }
  bool is_first = is_ort_loaded && (uintptr_t)original_get_base == symbol->st_value;
  return is_first ? (uintptr_t)get_base : symbol->st_value;
}
