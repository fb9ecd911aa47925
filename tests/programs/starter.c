/* starter HOW FOLDER: starts FOLDER/program in one of the ways that there are. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define IS(name) !strcmp(argv[1], name)

int main(int argc, char **argv) {
    char path[4096], command[8192], *words[] = {"program", "it's", NULL};
    snprintf(path, sizeof path, "%s/program", argv[2]);
    snprintf(command, sizeof command, "'%s' \"it's\"", path);
    if (IS("execvp") || IS("execvpe") || IS("execlp") || IS("posix_spawnp")) {
        snprintf(command, sizeof command, "/nowhere:%s", argv[2]);
        setenv("PATH", command, 1);
    }
    if (IS("execve")) execve(path, words, environ);
    if (IS("execv")) execv(path, words);
    if (IS("execvp")) execvp("program", words);
    if (IS("execvpe")) execvpe("program", words, environ);
    if (IS("execl")) execl(path, "program", "it's", NULL);
    if (IS("execle")) execle(path, "program", "it's", NULL, environ);
    if (IS("execlp")) execlp("program", "program", "it's", NULL);
    if (IS("fexecve")) fexecve(open(path, O_RDONLY), words, environ);
    if (IS("execveat")) execveat(open(argv[2], O_PATH), "program", words, environ, 0);
    if (IS("syscall")) syscall(SYS_execve, path, words, environ);
    if (IS("system")) return WEXITSTATUS(system(command));
    if (IS("popen")) {
        FILE *output = popen(command, "r");
        for (int letter; (letter = getc(output)) != EOF;)
            putchar(letter);
        return WEXITSTATUS(pclose(output));
    }
    pid_t pid;
    if (IS("vfork") && !vfork())
        _exit(execv(path, words));
    if (IS("posix_spawn")) posix_spawn(&pid, path, NULL, NULL, words, environ);
    if (IS("posix_spawnp")) posix_spawnp(&pid, "program", NULL, NULL, words, environ);
    if (IS("spawn_elsewhere")) {
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_addchdir_np(&actions, argv[2]);
        posix_spawn(&pid, "./program", &actions, NULL, words, environ);
    }
    int status;
    return wait(&status) > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 99;
}
