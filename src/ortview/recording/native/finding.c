/* Finds ONNX Runtime's C API in a process that has this library in LD_PRELOAD.
 *
 * A program gets the API from OrtGetApiBase, which it either links to or looks up with dlsym.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "watcher.h"

#define EXPORTED __attribute__((visibility("default")))

typedef const ApiBase *(*GetApiBase)(void);
typedef void *(*Dlsym)(void *, const char *);

static const char NAME[] = "OrtGetApiBase";

__attribute__((constructor)) static void read_environment(void) {
  folder = folder ? folder : getenv("ORTVIEW_WATCH_FOLDER");
}

static Dlsym real_dlsym(void) {
  static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17", "GLIBC_2.4"};
  static Dlsym found;
  for (size_t i = 0; !found && i < sizeof versions / sizeof *versions; i++)
    found = (Dlsym)dlvsym(RTLD_NEXT, "dlsym", versions[i]);
  return found;
}

static bool is_ours(void *address) {
  Dl_info own, other;
  return dladdr(NAME, &own) && dladdr(address, &other) && own.dli_fbase == other.dli_fbase;
}

static const ApiBase *watched(GetApiBase get_base) {
  const ApiBase *base = get_base();
  read_environment(); /* another library's constructor may get here before ours has run */
  if (folder) wrap_api(base);
  return base;
}

static void *in_library(const char *path) {
  void *library = path && path[0] ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  if (!library) return NULL;
  void *found = real_dlsym()(library, NAME);
  dlclose(library);
  return found && !is_ours(found) ? found : NULL;
}

/* What the dynamic linker would have found: a global definition, or else the caller's own. */
static void *original_for(void *caller) {
  Dl_info about;
  void *found = real_dlsym()(RTLD_NEXT, NAME);
  if (!found && dladdr(caller, &about)) found = in_library(about.dli_fname);
  /* After a tail call, the caller is not known. Its ORT is then the one that was loaded last. */
  struct link_map *map = found ? NULL : _r_debug.r_map;
  for (; map; map = map->l_next)
    if (strstr(map->l_name, "libonnxruntime") && in_library(map->l_name))
      found = in_library(map->l_name);
  if (found) dlerror();
  return found;
}

EXPORTED const ApiBase *OrtGetApiBase(void) {
  void *original = original_for(__builtin_return_address(0));
  return original ? watched((GetApiBase)original) : NULL;
}

/* Sanitizers call dlsym before their strcmp works. */
static bool is_name(const char *name) {
  size_t i = 0;
  while (NAME[i] && name[i] == NAME[i]) i++;
  return name[i] == NAME[i];
}

__attribute__((noinline)) static void *look_up(void *handle, void *caller) {
  void *found = real_dlsym()(handle, NAME);
  if (found && is_ours(found)) found = original_for(caller);
  if (found) watched((GetApiBase)found);
  return found;
}

/* The Python watcher uses ORT's C library for itself, and that must not count as the program's. */
EXPORTED const ApiBase *ortview_unwatched_api(void *library) {
  return ((GetApiBase)real_dlsym()(library, NAME))();
}

/* The real dlsym looks at its return address for RTLD_NEXT, so it must be a tail call. */
EXPORTED void *dlsym(void *handle, const char *name) {
  if (is_name(name)) return look_up(handle, __builtin_return_address(0));
  return real_dlsym()(handle, name);
}
