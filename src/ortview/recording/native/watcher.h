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

/* log.c. Its callers must hold the watcher's lock. */
extern const char *folder; /* NULL if this process is not watched */
int64_t clock_ns(clockid_t clock);
void log_entry(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_run(int session, int64_t start_ns, int64_t end_ns);
void flush_runs(void);
void forget_log(void);
char *in_hex(const void *bytes, size_t length);
char *path_in_hex(const char *path);
