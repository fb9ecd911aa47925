/* Loads the library that it is given, and runs that library's main. */
#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char **argv) {
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    int (*entry)(void) = library ? (int (*)(void))dlsym(library, "main") : NULL;
    return entry ? entry() : 1;
}
