/* Blurs the rows of an image. */
#include <stdio.h>
#include <stdlib.h>

void blur(float *out, const float *in, int height, int width) {
    for (int y = 0; y < height; ++y)
        for (int x = 1; x < width - 1; ++x)
            out[y * width + x] = (in[y * width + x - 1] + in[y * width + x + 1]) / 2;
}

int main(int count, char **arguments) {
    const int side = count > 1 ? atoi(arguments[1]) : 1000;
    float *in = calloc(side * side, sizeof *in), *out = calloc(side * side, sizeof *out);
    in[side / 2] = 1;
    blur(out, in, side, side);
    printf("%g\n", out[side / 2 + 1]);
    return 0;
}
