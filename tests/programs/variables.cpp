// Globals of many shapes, for their names.
#include <array>
#include <atomic>
#include <mutex>
#include <pthread.h>

struct Base {
    long id;
};
struct Point {
    float x, y;
};
struct Shape : Base {
    Point corners[2][3];
    union {
        long whole;
        int halves[2];
    };
    unsigned low : 8, high : 8;
    pthread_mutex_t lock;
    static int made;
};

namespace scene {
Shape shapes[4];
}
int Shape::made = 1;
std::array<std::atomic<int>, 8> counters;
std::mutex guard;

int main(int argc, char **) {
    static Point origin;
    return origin.x += argc;
}
