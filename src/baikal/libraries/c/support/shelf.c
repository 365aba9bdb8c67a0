#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shelf.h"

bool on_shelf(char path[PATH_MAX], const char *folder, const char *name) {
    Dl_info self;
    const char *end = dladdr(on_shelf, &self) ? strrchr(self.dli_fname, '/') : NULL;
    if (!end) return false;
    int length = snprintf(path, PATH_MAX, "%.*s/%s%s", (int)(end - self.dli_fname), self.dli_fname, folder, name);
    return length < PATH_MAX && !access(path, R_OK);
}

bool ask_shelf(char *answer, size_t room, const char *const arguments[]) {
    char script[PATH_MAX], *words[6] = {script};
    int ends[2];
    // A privileged program must not run Python in an environment that its user has set.
    if (getauxval(AT_SECURE) || !on_shelf(script, "", "baikal-libraries") || pipe2(ends, O_CLOEXEC)) {
        fputs("baikal: cannot run the libraries' script; start this program with `baikal run`\n", stderr);
        return false;
    }
    for (int n = 0; arguments[n]; n++) words[n + 1] = (char *)arguments[n];

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    pid_t child;
    int error = posix_spawn(&child, script, &files, NULL, words, environ);
    posix_spawn_file_actions_destroy(&files);
    close(ends[1]);

    size_t size = 0;
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(ends[0], answer + size, room - 1 - size))) > 0;) size += got;
    answer[size] = '\0';
    close(ends[0]);
    if (error) fprintf(stderr, "baikal: cannot run %s: %s\n", script, strerror(error));
    else TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return size;
}
