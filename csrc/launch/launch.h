/* Passing hwcount's libraries on from each program to those that it starts.
 *
 * LD_PRELOAD kills a program that cannot take them, so it names them only from an exec until this
 * library's constructor. The rest of the time HWCOUNT_PRELOAD holds their folder, and each function
 * that starts a program looks at that program first. One that is started in any other way runs
 * without them. All of this may run in a child of vfork, so nothing allocates. */
#pragma once
#include <stdbool.h>

#include "../common/compiler.h"
#include "../common/program.h"

/* How to start one program. */
struct plan {
    struct hwc_program program;
    const char *folder;        /* NULL if it gets no libraries */
    const char *users_preload; /* NULL if LD_PRELOAD is not set */
    int extras;                /* as for hwc_preload_list */
    size_t variable_count, preload_room;
};

/* environment.c */
void hide_preload(char **first_environment);
/* Returns the variable's value, or NULL. */
const char *variable_in(char *const *environment, const char *name);
/* `path` is NULL if the program cannot be looked at. */
struct plan plan_launch(const char *path, const char *name, char *const *environment);
/* Writes the value of LD_PRELOAD, in `preload_room` bytes at most. */
void write_preload(const struct plan *plan, char *out);
/* Returns the environment that the program is to get, which may be built in `variables` and `text`.
 * Those have room for `variable_count` + 1 pointers and for `preload_room` bytes. */
char *const *environment_for(const struct plan *plan, char *const *environment, char **variables,
                             char *text);

/* log.c */
void log_open(const char *path);
void log_obstacle(int obstacle, const char *name);
/* Why the next program will not find hwcount's files, or HWC_NO_OBSTACLE. */
int obstacle_to_files(const char *log_path);
