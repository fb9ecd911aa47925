/* Taking hwcount's libraries out of LD_PRELOAD, and putting them back for one exec. */
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "../common/signal_ring.h"
#include "launch.h"

#define PRELOAD "LD_PRELOAD"
#define OWN_NAME "/libhwcount_launch.abi3.so"

static bool defines(const char *variable, const char *name)
{
    return !strncmp(variable, name, strlen(name)) && variable[strlen(name)] == '=';
}

/* getenv will not do, since a shell replaces it. Like the loader, this takes the last of several.
 */
const char *variable_in(char *const *environment, const char *name)
{
    const char *value = NULL;
    for (; environment && *environment; environment++)
        if (defines(*environment, name))
            value = *environment + strlen(name) + 1;
    return value;
}

/* Returns the variable that is to take the place of LD_PRELOAD, whose value is `list`. The number
 * of variables must not change, because some runtimes look for the auxiliary vector behind them. So
 * HWCOUNT_PRELOAD is there already only if the user has an LD_PRELOAD to be given back. */
static char *without_ours(char *list, size_t folder_length)
{
    static char folder_variable[sizeof FOLDER_VARIABLE + PATH_MAX] = FOLDER_VARIABLE "=";
    if (!variable_in(environ, FOLDER_VARIABLE)) {
        strncat(folder_variable, list, folder_length);
        return folder_variable;
    }
    char *rest = list;
    while (!strncmp(rest, list, folder_length + strlen("/libhwcount_"))) {
        rest += strcspn(rest, " ");
        if (*rest == ' ')
            rest++;
    }
    return memcpy(rest - strlen(PRELOAD "="), PRELOAD "=", strlen(PRELOAD "="));
}

static void replace(char **environment, const char *old, char *new)
{
    for (; environment && *environment; environment++)
        if (*environment == old)
            *environment = new;
}

/* `first_environment` is the one that main is given, which an earlier setenv may have left. */
void hide_preload(char **first_environment)
{
    char *list = (char *)variable_in(environ, PRELOAD);
    char *name = list ? strstr(list, OWN_NAME) : NULL;
    if (!name)
        return;
    size_t folder_length = name - list;
    bool is_first_in_list = !memchr(list, ' ', folder_length);
    if (folder_length >= PATH_MAX || !is_first_in_list)
        return;
    char *old = list - strlen(PRELOAD "=");
    char *new = without_ours(list, folder_length);
    replace(environ, old, new);
    replace(first_environment, old, new);
}

/* In another root, or as another user, the loader would complain of each library. */
static bool can_load_from(const char *folder)
{
    if (strlen(folder) >= PATH_MAX)
        return false;
    char path[strlen(folder) + sizeof OWN_NAME];
    strcpy(stpcpy(path, folder), OWN_NAME);
    return !access(path, R_OK);
}

struct plan plan_launch(const char *path, const char *name, char *const *environment)
{
    struct plan plan = {.program = {.obstacle = HWC_UNKNOWN_KIND},
                        .users_preload = variable_in(environment, PRELOAD),
                        .preload_room = 1};
    const char *folder = variable_in(environment, FOLDER_VARIABLE);
    /* Another hwcount is starting it, or the loader is only asked to list its libraries. */
    if (strstr(plan.users_preload ?: "", OWN_NAME) ||
        variable_in(environment, "LD_TRACE_LOADED_OBJECTS"))
        return plan;
    int saved_errno = errno;
    if (path)
        hwc_program_read(path, plan.users_preload ?: "", &plan.program);
    int obstacle = plan.program.obstacle;
    if (!folder && (!obstacle || obstacle == HWC_MEMORY_LIMIT))
        obstacle = HWC_CLEARED_ENVIRONMENT;
    else if (!obstacle && !can_load_from(folder))
        obstacle = HWC_HIDDEN_LIBRARIES;
    if (!obstacle) {
        plan.folder = folder;
        if (variable_in(environment, SIGNAL_RING_VARIABLE))
            plan.extras |= HWC_WITH_SIGNALS;
        if (variable_in(environment, TRANSLATOR_VARIABLE))
            plan.extras |= HWC_WITH_TRANSLATOR;
        if (variable_in(environment, COUNTING_VARIABLE))
            plan.extras |= HWC_WITH_COUNTING;
        plan.preload_room =
            sizeof PRELOAD "= " + hwc_preload_room(folder) + strlen(plan.users_preload ?: "");
        while (environment[plan.variable_count])
            plan.variable_count++;
        obstacle = obstacle_to_files(variable_in(environment, LAUNCH_LOG_VARIABLE));
    }
    if (obstacle && obstacle != HWC_NOT_A_PROGRAM)
        log_obstacle(obstacle, name);
    errno = saved_errno;
    return plan;
}

/* Ours go first, and pass each call on to the user's library if one follows. */
void write_preload(const struct plan *plan, char *out)
{
    char *end = hwc_preload_list(&plan->program, plan->folder, plan->extras, out);
    if (plan->users_preload)
        strcpy(stpcpy(end, " "), plan->users_preload);
}

char *const *environment_for(const struct plan *plan, char *const *environment, char **variables,
                             char *text)
{
    if (!plan->folder)
        return environment;
    write_preload(plan, stpcpy(text, PRELOAD "="));
    const char *replaced = plan->users_preload ? PRELOAD : FOLDER_VARIABLE;
    for (size_t index = 0; index < plan->variable_count; index++)
        variables[index] = defines(environment[index], replaced) ? text : environment[index];
    variables[plan->variable_count] = NULL;
    return variables;
}
