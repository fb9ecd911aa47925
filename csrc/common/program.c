/* This runs between vfork and exec, so it allocates nothing. Nothing in a program is trusted. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "compiler.h"
#include "program.h"

#ifdef __x86_64__
#define OWN_MACHINE EM_X86_64
#else
#define OWN_MACHINE EM_AARCH64
#endif

/* The kernel's limits on a script's first line, and on scripts that interpret scripts. */
enum { HEAD_BYTES = 256, MAX_SCRIPT_DEPTH = 5 };
enum { MAX_SEGMENTS = 48, MAX_DYNAMIC_ENTRIES = 4096, MAX_NAME_BYTES = 1024 };
enum { SEARCHED_NAME_BYTES = 32 << 10 };
/* Our tables take some 60 MiB of address space, which a program under a low limit may need. */
#define MIN_ADDRESS_SPACE_BYTES (UINT64_C(1) << 30)

static struct stat own_loader;

/* This is done at the start, since the process may later change its root. */
__attribute__((constructor(101))) static void find_own_loader(void)
{
    Dl_info info;
    if (dladdr((void *)_r_debug.r_ldbase, &info))
        stat(info.dli_fname, &own_loader);
}

static size_t read_at(int file, void *out, size_t size, uint64_t offset)
{
    long length = syscall(SYS_pread64, file, out, size, offset);
    return length < 0 ? 0 : length;
}

static const char *read_name(int file, uint64_t offset, char name[MAX_NAME_BYTES])
{
    name[read_at(file, name, MAX_NAME_BYTES - 1, offset)] = 0;
    return name;
}

static bool names_sanitizer(const char *libraries)
{
    static const char *const runtimes[] = {"libasan.", "libtsan.", "liblsan.", "libhwasan.",
                                           "libclang_rt."};
    for (size_t index = 0; index < ARRAY_LENGTH(runtimes); index++)
        if (strstr(libraries, runtimes[index]))
            return true;
    return false;
}

/* MemorySanitizer's runtime starts without a preinit array, but it exports its interceptors. They
 * are over a thousand and linked first, so the start of the names is enough. */
static bool exports_interceptors(int file, const struct hwc_program *program)
{
    char names[MAX_NAME_BYTES];
    for (size_t at = 0; at < program->names_size && at < SEARCHED_NAME_BYTES; at += sizeof names) {
        size_t length = read_at(file, names, sizeof names, program->names_offset + at);
        if (memmem(names, length, "__interceptor_", strlen("__interceptor_")))
            return true;
    }
    return false;
}

/* Returns false at the end of the section. */
static bool read_entry(int file, const Elf64_Phdr *dynamic, size_t index, Elf64_Dyn *entry)
{
    if (index >= MAX_DYNAMIC_ENTRIES || index >= dynamic->p_filesz / sizeof *entry)
        return false;
    size_t length = read_at(file, entry, sizeof *entry, dynamic->p_offset + index * sizeof *entry);
    return length == sizeof *entry && entry->d_tag != DT_NULL;
}

/* These have their own operator new, which does not call malloc. */
static bool names_allocator(const char *libraries)
{
    return strstr(libraries, "libjemalloc") || strstr(libraries, "libtcmalloc") ||
           strstr(libraries, "libmimalloc");
}

static void note_needed_library(const char *name, struct hwc_program *program)
{
    if (names_sanitizer(name))
        program->sanitized = true;
    if (strstr(name, "libstdc++.") || strstr(name, "libc++.") || names_allocator(name))
        program->uses_cxx = true;
    if (strstr(name, "libhwcount_exact"))
        program->instrumented = true;
    if (strstr(name, "libjli.") || strstr(name, "libjvm."))
        program->is_java = true;
}

static void read_dynamic(int file, const Elf64_Phdr *segments, size_t count,
                         const Elf64_Phdr *dynamic, struct hwc_program *program)
{
    Elf64_Dyn entry;
    size_t needed_end = 0;
    for (size_t index = 0; read_entry(file, dynamic, index, &entry); index++) {
        if (entry.d_tag == DT_NEEDED)
            needed_end = index + 1;
        if (entry.d_tag == DT_STRSZ)
            program->names_size = entry.d_un.d_val;
        /* That is how a sanitizer starts if its runtime is part of the program. */
        if (entry.d_tag == DT_PREINIT_ARRAYSZ && entry.d_un.d_val)
            program->sanitized = true;
        for (const Elf64_Phdr *load = segments; load < segments + count; load++)
            if (entry.d_tag == DT_STRTAB && load->p_type == PT_LOAD &&
                entry.d_un.d_ptr - load->p_vaddr < load->p_filesz)
                program->names_offset = entry.d_un.d_ptr - load->p_vaddr + load->p_offset;
    }
    program->sanitized |= exports_interceptors(file, program);
    char name[MAX_NAME_BYTES];
    for (size_t index = 0; index < needed_end && read_entry(file, dynamic, index, &entry); index++)
        if (entry.d_tag == DT_NEEDED)
            note_needed_library(read_name(file, program->names_offset + entry.d_un.d_val, name),
                                program);
}

/* Our libraries were built for the C library that this process has. */
static int check_loader(int file, const Elf64_Phdr *interpreter)
{
    char path[MAX_NAME_BYTES];
    struct stat loader;
    if (stat(read_name(file, interpreter->p_offset, path), &loader) ||
        loader.st_dev != own_loader.st_dev || loader.st_ino != own_loader.st_ino)
        return HWC_OTHER_LIBC;
    return HWC_NO_OBSTACLE;
}

static void read_elf(int file, const Elf64_Ehdr *header, struct hwc_program *program)
{
    Elf64_Phdr segments[MAX_SEGMENTS];
    size_t count = header->e_phnum, size = count * sizeof *segments;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != OWN_MACHINE ||
        count > MAX_SEGMENTS || read_at(file, segments, size, header->e_phoff) != size)
        return;
    program->obstacle = HWC_STATIC;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type == PT_INTERP)
            program->obstacle = check_loader(file, segment);
        if (segment->p_type == PT_DYNAMIC)
            read_dynamic(file, segments, count, segment, program);
    }
}

static void read_program(const char *path, int depth, struct hwc_program *program)
{
    struct stat status;
    union {
        Elf64_Ehdr elf;
        char text[HEAD_BYTES + 1];
    } head = {.text = {0}};
    if (stat(path, &status) || !S_ISREG(status.st_mode) || !(status.st_mode & 0111)) {
        program->obstacle = HWC_NOT_A_PROGRAM;
        return;
    }
    int file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    read_at(file, &head, HEAD_BYTES, 0);
    if (!memcmp(head.text, ELFMAG, SELFMAG))
        read_elf(file, &head.elf, program);
    syscall(SYS_close, file);
    if (!memcmp(head.text, "#!", 2) && depth < MAX_SCRIPT_DEPTH) {
        char *interpreter = head.text + 2 + strspn(head.text + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = 0;
        read_program(interpreter, depth + 1, program);
    }
}

static bool has_low_limit(int resource)
{
    struct rlimit limit;
    return !getrlimit(resource, &limit) && limit.rlim_cur < MIN_ADDRESS_SPACE_BYTES;
}

void hwc_program_read(const char *path, const char *users_preload, struct hwc_program *program)
{
    *program = (struct hwc_program){.obstacle = HWC_UNKNOWN_KIND};
    read_program(path, 0, program);
    if (program->obstacle)
        return;
    program->sanitized |= names_sanitizer(users_preload);
    program->uses_cxx |= names_allocator(users_preload);
    if (program->sanitized)
        program->obstacle = HWC_SANITIZER;
    else if (has_low_limit(RLIMIT_AS) || has_low_limit(RLIMIT_DATA))
        program->obstacle = HWC_MEMORY_LIMIT;
}

static char *add_library(char *end, const char *folder, const char *name)
{
    end = stpcpy(end, folder);
    end = stpcpy(end, "/libhwcount_");
    end = stpcpy(end, name);
    return stpcpy(end, ".abi3.so");
}

size_t hwc_preload_room(const char *folder)
{
    enum { MAX_LIBRARIES = 5, MAX_FILE_NAME_BYTES = 32 };
    return MAX_LIBRARIES * (strlen(folder) + MAX_FILE_NAME_BYTES);
}

char *hwc_preload_list(const struct hwc_program *program, const char *folder, int extras, char *out)
{
    char *end = add_library(out, folder, "launch");
    end = add_library(stpcpy(end, " "), folder, "regions");
    if (extras == HWC_WITH_COUNTING) /* counts have no use for heap blocks */
        return add_library(stpcpy(end, " "), folder, "translated_counts");
    end = add_library(stpcpy(end, " "), folder, program->uses_cxx ? "heap_cxx" : "heap");
    if (extras & HWC_WITH_SIGNALS)
        end = add_library(stpcpy(end, " "), folder, "signal");
    if (extras & HWC_WITH_TRANSLATOR)
        end = add_library(stpcpy(end, " "), folder, "translated");
    return end;
}
