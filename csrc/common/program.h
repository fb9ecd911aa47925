/* Whether hwcount's libraries can go into a program, and which ones. hwcount asks this of the
 * command, and the launch library asks it of each program that the command starts. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* The environment variables that hold the libraries' folder and the path of the launch log. */
#define FOLDER_VARIABLE "HWCOUNT_PRELOAD"
#define LAUNCH_LOG_VARIABLE "HWCOUNT_LAUNCHES"
/* This one is set if programs are to be translated. It holds the path of the channel. */
#define TRANSLATOR_VARIABLE "HWCOUNT_TRANSLATOR"
/* This one takes its place if they are to be translated for the counting model. */
#define COUNTING_VARIABLE "HWCOUNT_COUNTING"

/* Why hwcount's libraries do not go into a program. */
enum {
    HWC_NO_OBSTACLE,
    HWC_NOT_A_PROGRAM,
    HWC_UNKNOWN_KIND,
    HWC_STATIC,
    HWC_OTHER_LIBC,
    HWC_SANITIZER,
    HWC_MEMORY_LIMIT,
    HWC_CLEARED_ENVIRONMENT,
    HWC_HIDDEN_LIBRARIES,
    /* With these two the libraries do go in, but cannot open hwcount's memory files. */
    HWC_HIDDEN_FILES,
    HWC_PID_NAMESPACE,
    HWC_OBSTACLE_COUNT
};

/* For a script, this describes its interpreter. */
struct hwc_program {
    int obstacle, uses_cxx, sanitized;
    int instrumented;                  /* built with `hwcount cc` */
    int is_java;                       /* it starts a JVM */
    uint64_t names_offset, names_size; /* where the file has the names of its dynamic symbols */
};
void hwc_program_read(const char *path, const char *users_preload, struct hwc_program *program);

/* The bits for the libraries that only one source needs. */
enum { HWC_WITH_SIGNALS = 1, HWC_WITH_TRANSLATOR = 2, HWC_WITH_COUNTING = 4 };

/* Writes the libraries for LD_PRELOAD, in hwc_preload_room bytes at most, and returns their end. */
char *hwc_preload_list(const struct hwc_program *program, const char *folder, int extras,
                       char *out);
size_t hwc_preload_room(const char *folder);

/* The programs that met one obstacle. */
struct hwc_missed_programs {
    uint32_t count;
    char first[60]; /* its name */
};

/* The file in which a command's processes report the programs that met an obstacle. */
struct hwc_launch_log {
    uint64_t pid_namespace; /* the inode of hwcount's */
    struct hwc_missed_programs missed[HWC_OBSTACLE_COUNT];
};
