/* Preloaded into a build: each compiler driver writes its folder and arguments, parted by NULs, to a file of its own. */
#include "support.h"

#include <limits.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((constructor)) static void note_command(int count, char **arguments) {
  const char *pattern = getenv("OFFLENS_DRIVERS"), *path;
  char folder[PATH_MAX];
  regex_t drivers;
  if (!pattern || !count || regcomp(&drivers, pattern, REG_EXTENDED | REG_NOSUB)) return;
  int is_driver = !regexec(&drivers, arguments[0], 0, 0, 0);
  regfree(&drivers);
  FILE *file = is_driver && getcwd(folder, sizeof folder) && (path = capture_prepare()) ? fopen(path, "w") : 0;
  if (!file) return;
  fputs(folder, file);
  for (int at = 0; at < count; at++) fprintf(file, "%c%s", 0, arguments[at]);
  fclose(file);
}
