/* BSPlib's collective operations.
 *
 * All processes call each with the same root and size. Each first ends the superstep, so pending
 * puts and gets land, and each leaves the message queue empty. The buffers may be registered or
 * not, and may overlap. bsp.h declares bsp_bcast and the machine's parameters.
 */
#ifndef SUPERSTEP_BSP_LEVEL1_H
#define SUPERSTEP_BSP_LEVEL1_H

#include "bsp.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Block i of the root's `dst` becomes the `src` of process i. A block is `nbytes` long. */
void bsp_gather(int root, void *src, void *dst, int nbytes);
/* The `dst` of process i becomes block i of the root's `src`. */
void bsp_scatter(int root, void *src, void *dst, int nbytes);
/* Block i of the `dst` of process j becomes block j of the `src` of process i. */
void bsp_exchange(void *src, void *dst, int nbytes);

/* Combine `src` in process order: over all processes (fold), or up to and including this one
 * (scan). `op` must be associative. It sees whole, aligned operands that never alias. */
void bsp_fold(void (*op)(void *result, void *left, void *right, int *nbytes), void *src, void *dst, int nbytes);
void bsp_scan(void (*op)(void *result, void *left, void *right, int *nbytes), void *src, void *dst, int nbytes);

#ifdef __cplusplus
}
#endif

#endif
