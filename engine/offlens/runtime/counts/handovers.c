/* How much data passes from the code that touched it last to the code that touches it next.

   Whichever loops are offloaded, the handovers between a loop on the device and code on the host are what crosses
   the bus. The caller of `count_handover` holds the lock of the objects. */
#include "private.h"

enum { MOST_HANDOVERS = 1 << 20 };

typedef struct Handover {
  struct Handover *next, *sibling;
  GroupRecord *giver, *taker;
  Site *site;
  enum Handed kind;
  Word bytes, times, last_harvest;
} Handover;

static Handover *handovers;
static Word count;
Word harvests;

/* Returns null once there are too many. The one found moves to the front of the taker's list. */
static Handover *find(GroupRecord *giver, GroupRecord *taker, Site *site, enum Handed kind) {
  Handover **link = &taker->handovers;
  while (*link && ((*link)->giver != giver || (*link)->site != site || (*link)->kind != kind)) link = &(*link)->sibling;
  Handover *found = *link;
  if (found) {
    *link = found->sibling;
  } else {
    if (count == MOST_HANDOVERS) return 0;
    count++;
    found = NEW(Handover);
    *found = (Handover){.next = handovers, .giver = giver, .taker = taker, .site = site, .kind = kind, .last_harvest = -1};
    handovers = found;
  }
  found->sibling = taker->handovers;
  return taker->handovers = found;
}

void count_handover(GroupRecord *giver, GroupRecord *taker, Site *site, enum Handed kind, Word bytes) {
  Handover *handover = giver && giver != taker && bytes ? find(giver, taker, site, kind) : 0;
  if (!handover) return;
  handover->bytes += bytes;
  handover->times += handover->last_harvest != harvests;
  handover->last_harvest = harvests;
}

void write_handovers(FILE *file) {
  for (Handover *handover = handovers; handover; handover = handover->next)
    fprintf(file, "handover %ld %ld %ld %ld %ld %d %ld %ld\n", context_of(handover->giver), handover->giver->index,
            context_of(handover->taker), handover->taker->index, handover->site->id, handover->kind, handover->bytes,
            handover->times);
}
