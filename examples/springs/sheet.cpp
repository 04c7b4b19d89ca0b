#include "sheet.h"

#include <cmath>

namespace {
double pull(double stretch) { return stretch * std::sqrt(1 + stretch * stretch); }
} // namespace

Sheet::Sheet(int size) : size_(size), height_(size, std::vector<double>(size)), speed_(height_) {
    height_[size / 2][size / 3] = 1; // plucked off centre
}

void Sheet::step(double dt) {
    accelerate(dt);
    move(dt);
}

void Sheet::accelerate(double dt) {
    for (int y = 1; y < size_ - 1; ++y)
        for (int x = 1; x < size_ - 1; ++x) {
            const double here = height_[y][x];
            const double across = pull(height_[y][x - 1] - here) + pull(height_[y][x + 1] - here);
            const double along = pull(height_[y - 1][x] - here) + pull(height_[y + 1][x] - here);
            speed_[y][x] += dt * (across + along);
        }
}

void Sheet::move(double dt) {
    for (int y = 0; y < size_; ++y)
        for (int x = 0; x < size_; ++x) height_[y][x] += dt * speed_[y][x];
}

double Sheet::kinetic_energy() const {
    double energy = 0;
    for (int y = 0; y < size_; ++y)
        for (int x = 0; x < size_; ++x) energy += speed_[y][x] * speed_[y][x] / 2;
    return energy;
}
