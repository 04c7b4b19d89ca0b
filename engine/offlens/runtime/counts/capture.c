/* Writes what was counted when the program ends: a record a line, read by `collect/capture.py`. */
#include "../common/allocator.h"
#include "private.h"

#include <pthread.h>

/* The program may have chosen a locale with a decimal comma, so sums are written as whole numbers. */
#define SUM " %.0f"

static void write_loop(FILE *file, Node *node, Word index) {
  Loop *loop = &loops_of(node)[index];
  LoopRecord *record = loop->record;
  if (!record) return;
  Word lockstep = loop->lockstep * LANES + loop->longest * (loop->finished % LANES);
  fprintf(file, "loop %ld %ld %ld %ld %ld %ld %ld %ld" SUM SUM "\n", node->id, index, loop->finished, loop->trips,
          loop->finished ? loop->least : 0, MAX(loop->most, loop->longest), lockstep, record->measured, record->weight,
          record->weighted_trips);
  for (Transfer *each = record->transfers; each; each = each->next)
    fprintf(file, "transfer %ld %ld %ld" SUM SUM SUM SUM "\n", node->id, index, each->site->id, each->objects, each->needed,
            each->written, each->touched);
  for (Overlap *each = record->overlaps; each; each = each->next)
    fprintf(file, "overlap %ld %ld %ld %ld\n", node->id, index, each->writer, each->other);
}

static void write_group(FILE *file, Node *node, Word index) {
  GroupRecord *record = groups_of(node)[index].record;
  if (!record) return;
  fprintf(file, "group %ld %ld %ld\n", node->id, index, accessed_bytes(record));
  write_reuses(file, node, index);
  for (Hull *each = record->hulls; each; each = each->next)
    fprintf(file, "hull %ld %ld %ld %lu %lu\n", node->id, index, each->site->id, each->low, each->high);
  for (Footprint *each = record->footprints; each; each = each->next)
    fprintf(file, "footprint %ld %ld %ld %ld" SUM "\n", node->id, index, each->loop->node->id, each->loop->index, each->bytes);
}

static void write_node(FILE *file, Node *node) {
  const Shape *shape = node->shape;
  fprintf(file, "node %ld %ld %ld %ld %ld", node->id, node->thread->number, shape->key, node->parent ? node->parent->id : 0, node->call);
  for (Word i = 0; i < shape->blocks; i++) fprintf(file, " %ld", node->words[i]);
  fputc('\n', file);
  for (Word i = 0; i < shape->calls; i++)
    if (slots_of(node)[i].callees) fprintf(file, "entered %ld %ld\n", node->id, i);
  for (Word i = 0; i < shape->loops; i++) write_loop(file, node, i);
  for (Word i = 0; i < shape->groups; i++) write_group(file, node, i);
  for (Word i = 0; i < shape->families; i++)
    for (Pattern *each = patterns_of(node)[i]; each; each = each->next)
      fprintf(file, "pattern %ld %ld %ld %ld %ld %ld" SUM SUM SUM SUM SUM SUM SUM SUM "\n", node->id, i, each->loop->node->id,
              each->loop->index, each->first_address, each->stride, each->pairs, each->regular_pairs, each->lanes,
              each->occupied, each->sectors[0], each->sectors[1], each->sectors[2], each->jumps);
}

void on_exit_of_program(void) {
  busy++;
  FILE *file = capture_begin();
  if (file) {
    offlens_set_paused(0);
    if (self) close_frames(0), harvest();
    fprintf(file, "folded %ld\n", folded_contexts);
    for (Thread *thread = threads; thread; thread = thread->next)
      for (Node *node = thread->nodes; node; node = node->next) write_node(file, node);
    for (Site *site = sites; site; site = site->next)
      fprintf(file, "site %ld %ld %ld %ld %ld %ld\n", site->id, site->owner, site->index, site->count, site->bytes, site->largest);
    write_flows(file);
    write_handovers(file);
    capture_end(file);
  }
  busy--;
}

static void after_fork(void) { unlock(&objects_lock); }

__attribute__((constructor)) static void start(void) {
  capture_prepare();
  paused = take_variable("OFFLENS_PAUSED") != 0;
  pthread_atfork(0, 0, after_fork);
}

__attribute__((destructor)) static void finish(void) { on_exit_of_program(); }
