// The residual of a diagonal system: an update and a sum in one loop.
#include <cstdio>
#include <vector>

double residual(std::vector<double> &r, const std::vector<double> &b, const std::vector<double> &x, double a) {
    double norm = 0;
    for (size_t i = 0; i < r.size(); ++i) {
        r[i] = b[i] - a * x[i];
        norm += r[i] * r[i]; // squared
    }
    return norm;
}

int main() {
    std::vector<double> r(1000000), b(r.size(), 3), x(r.size(), 1);
    std::printf("%g\n", residual(r, b, x, 2.5));
}
