/* The order in which code touches each object, kept small whatever the length of the run.

   Each write starts a new version of an object. A path in this trie is one version's history: who
   wrote it, who then read it, in order and each once, and who wrote over it. Counting how often each
   path is taken tells, for any choice of offloaded loops, how often the object must cross the bus.
   A touch of a few elements of a large object makes no new version, since only those would cross. */
#include "private.h"

enum { MOST_READERS = 48, MOST_FLOWS = 1 << 20, FEW_ELEMENTS_BYTES = 64 };

typedef struct Flow {
  struct Flow *next, *parent, *children, *sibling;
  GroupRecord *group; /* none for contents that no instrumented code wrote */
  Site *site;
  Word id, depth, count;
} Flow;

static Flow *flows;

static Flow *visit(Flow **list, Flow *parent, GroupRecord *group, Site *site) {
  Flow *flow = *list;
  while (flow && (flow->group != group || flow->site != site)) flow = flow->sibling;
  if (!flow) {
    if (parent && flows->id >= MOST_FLOWS) return parent;
    flow = NEW(Flow);
    *flow = (Flow){flows, parent, 0, *list, group, site, flows ? flows->id + 1 : 1, parent ? parent->depth + 1 : 0, 0};
    flows = *list = flow;
  }
  flow->count++;
  return flow;
}

/* Elements that are read come from the version's writer. Those that are written go to whoever used the object last. */
static void follow_elements(GroupRecord *record, Word bytes) {
  const Flow *flow = record->object->flow;
  while (flow && flow->parent && !record->writes) flow = flow->parent;
  if (flow) count_handover(flow->group, record, record->site, record->writes ? ELEMENTS_WRITTEN : ELEMENTS_READ, bytes);
}

/* The caller holds the lock of the objects. */
void follow(GroupRecord *record, const Span *span) {
  Object *object = record->object;
  Site *site = object->site;
  if (span->bytes <= FEW_ELEMENTS_BYTES && object->end - object->base > PAGE) return follow_elements(record, span->bytes);
  if (!object->flow) object->flow = visit(&site->unwritten, 0, 0, site);
  Flow *flow = object->flow;
  if (record->writes) {
    if (flow->group == record) return;
    visit(&flow->children, flow, record, site);
    object->flow = visit(&record->flows, 0, record, site);
    return;
  }
  for (Flow *earlier = flow; earlier; earlier = earlier->parent)
    if (earlier->group == record) return;
  if (flow->depth < MOST_READERS) object->flow = visit(&flow->children, flow, record, site);
}

void write_flows(FILE *file) {
  for (Flow *flow = flows; flow; flow = flow->next)
    fprintf(file, "flow %ld %ld %ld %ld %ld %ld\n", flow->id, flow->parent ? flow->parent->id : 0, flow->site->id,
            context_of(flow->group), flow->group ? flow->group->index : 0, flow->count);
}
