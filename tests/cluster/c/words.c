/* The library that count.c needs. */
#include <stdio.h>

/* The words in a file, or -1 if it cannot be read. */
long count_words(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file) return -1;
    long count = 0;
    while (fscanf(file, "%*s") != EOF) count++;
    fclose(file);
    return count;
}
