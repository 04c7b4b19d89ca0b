/* Draws the Mandelbrot set. With an argument, writes the picture to that file as a PGM image. */
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 2048, HEIGHT = 1024, DEPTH = 100 };

static void draw(unsigned char *image, double left, double right, double bottom, double top) {
  const double step_x = (right - left) / WIDTH, step_y = (top - bottom) / HEIGHT;
  for (int row = 0; row < HEIGHT; row++) {
    for (int column = 0; column < WIDTH; column++) {
      const double c_real = left + column * step_x, c_imaginary = bottom + row * step_y;
      double real = c_real, imaginary = c_imaginary;
      int depth = 0;
      while (depth < DEPTH && real * real + imaginary * imaginary <= 4) {
        const double next_real = real * real - imaginary * imaginary + c_real;
        imaginary = 2 * real * imaginary + c_imaginary;
        real = next_real;
        depth++;
      }
      image[row * WIDTH + column] = (unsigned char)(depth * 255 / DEPTH);
    }
  }
}

static int save(const unsigned char *image, const char *path) {
  FILE *file = fopen(path, "wb");
  if (!file) return perror(path), 1;
  fprintf(file, "P5 %d %d 255\n", WIDTH, HEIGHT);
  for (int row = 0; row < HEIGHT; row++) fwrite(image + row * WIDTH, 1, WIDTH, file);
  return fclose(file) != 0;
}

int main(int argc, char **argv) {
  unsigned char *image = malloc(WIDTH * HEIGHT);
  if (!image) return 1;
  draw(image, -2.5, 1, -0.875, 0.875);
  long inside = 0;
  for (int pixel = 0; pixel < WIDTH * HEIGHT; pixel++) inside += image[pixel] == 255;
  printf("%ld of %d points are in the set\n", inside, WIDTH * HEIGHT);
  int status = argc > 1 ? save(image, argv[1]) : 0;
  free(image);
  return status;
}
