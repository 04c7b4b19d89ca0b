// usage: springs [SIZE [STEPS]]
#include "sheet.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>

int main(int count, char **arguments) {
    const int size = count > 1 ? std::atoi(arguments[1]) : 600;
    const int steps = count > 2 ? std::atoi(arguments[2]) : 400;
    if (size < 3) return 1;
    Sheet sheet(size);
    const auto start = std::chrono::steady_clock::now();
    for (int step = 1; step <= steps; ++step) {
        sheet.step(0.3);
        if (step % 50 == 0) std::printf("step %4d  kinetic energy %.6f\n", step, sheet.kinetic_energy());
    }
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::printf("height at the centre %.6g, after %.2f seconds\n", sheet.height_at_centre(), elapsed.count());
}
