// A square sheet of masses, each tied to its four neighbours by springs that stiffen as they stretch.
#pragma once
#include <vector>

class Sheet {
public:
    explicit Sheet(int size);
    void step(double dt);
    double kinetic_energy() const;
    double height_at_centre() const { return height_[size_ / 2][size_ / 2]; }

private:
    using Grid = std::vector<std::vector<double>>;

    void accelerate(double dt);
    void move(double dt);

    int size_;
    Grid height_, speed_;
};
