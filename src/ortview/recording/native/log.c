/* Writes the same log as the Python watcher: a line of JSON for each entry. */
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "watcher.h"

enum { LONGEST_ROW = 112, FILE_BYTES = 4000000, STEM_BYTES = PATH_MAX - 32 };

const char *folder;
char log_stem[STEM_BYTES];
bool has_given_up;
static int part, part_bytes;
static char runs[256 * LONGEST_ROW];
static size_t runs_length;

int64_t clock_ns(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* The log is opened for each entry, since the program may close any descriptor. */
void log_entry(const char *format, ...) {
  char path[PATH_MAX];
  if (has_given_up) return;
  if (!log_stem[0]) {
    long long now_ns = clock_ns(CLOCK_MONOTONIC);
    snprintf(log_stem, sizeof log_stem, "%s/%d-native%llx", folder, getpid(), now_ns);
    log_entry("{\"kind\":\"process\",\"pid\":%d,\"unix_offset_ns\":%lld}\n", getpid(),
              (long long)(clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC)));
  }
  if (part_bytes > FILE_BYTES) part++, part_bytes = 0;
  snprintf(path, sizeof path, "%s.%d.log", log_stem, part);
  int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return;
  va_list arguments;
  va_start(arguments, format);
  part_bytes += vdprintf(file, format, arguments);
  va_end(arguments);
  close(file);
}

void flush_runs(void) {
  if (runs_length) log_entry("{\"kind\":\"runs\",\"rows\":[%s]}\n", runs + 1);
  runs_length = 0;
}

void log_run(int session, int64_t start_ns, int64_t end_ns, int file_number) {
  runs_length += sprintf(runs + runs_length, ",[%d,%ld,%lld,%lld,0,0,0,%d]", session,
                         syscall(SYS_gettid), (long long)start_ns, (long long)end_ns, file_number);
  if (runs_length + LONGEST_ROW > sizeof runs) flush_runs();
}

/* A forked child starts a log of its own. */
void forget_log(void) { runs_length = part = part_bytes = log_stem[0] = 0; }

/* Paths are logged in hexadecimal, since they need not be UTF-8. The caller frees the result. */
char *in_hex(const void *bytes, size_t length) {
  char *text = calloc(2 * length + 1, 1);
  for (size_t i = 0; text && i < length; i++)
    sprintf(text + 2 * i, "%02x", ((const uint8_t *)bytes)[i]);
  return text;
}

char *path_in_hex(const char *path) {
  char absolute[PATH_MAX] = "";
  if (path[0] && path[0] != '/' && getcwd(absolute, sizeof absolute - 1)) strcat(absolute, "/");
  strncat(absolute, path, sizeof absolute - strlen(absolute) - 1);
  return in_hex(absolute, strlen(absolute));
}
