/* Counts how often each byte occurs. */
#include <stdio.h>

enum { LENGTH = 1000000 };
static unsigned char text[LENGTH];
static int counts[256];

int main(void) {
    for (int i = 0; i < LENGTH; ++i) text[i] = i % 251;
    for (int i = 0; i < LENGTH; ++i)
        counts[text[i]] += 1;
    printf("%d\n", counts[7]);
    return 0;
}
