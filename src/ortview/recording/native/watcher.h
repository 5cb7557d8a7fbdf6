/* What the files of the native watcher share. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

typedef void (*Function)(void);

typedef struct {
  Function *(*GetApi)(uint32_t version);
  const char *(*GetVersionString)(void);
} ApiBase;

/* watcher.c */
void wrap_api(const ApiBase *base);

/* schedule.c. Its callers must hold the watcher's lock. */
typedef struct {
  bool is_on_device;
  long first_runs, first_resident_bytes, events, events_per_run;
  int64_t began_ns, first_runs_ns, due_ns;
} Schedule;

extern long max_events; /* for each session, or 0 if the user did not choose */
long resident_bytes(void);
bool has_accelerator(void); /* this one must be called without the lock */
void note_first_run(Schedule *schedule, int64_t start_ns, int64_t end_ns);
bool has_enough_first_runs(Schedule *schedule, bool can_sample);
void count_first_events(Schedule *schedule, const char *profile);
bool is_due(Schedule *schedule, int64_t now_ns);

/* log.c. Its callers must hold the watcher's lock. */
extern const char *folder; /* NULL if this process is not watched */
extern char log_stem[];
extern bool has_given_up; /* ortview can no longer store anything */
int64_t clock_ns(clockid_t clock);
void log_entry(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_run(int session, int64_t start_ns, int64_t end_ns, int file_number);
void flush_runs(void);
void forget_log(void);
char *in_hex(const void *bytes, size_t length);
char *path_in_hex(const char *path);
