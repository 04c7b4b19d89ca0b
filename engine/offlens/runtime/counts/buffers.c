/* What libraries without sources, such as stdio and MPI, read and write of the program's data.

   Each such call has a group of its own, which only tells whose turn it is with the data. */
#include "../common/fortran_arrays.h"
#include "private.h"

#include <dlfcn.h>
#include <sys/uio.h>

typedef struct Buffer {
  struct Buffer *next;
  Slot *slot;
  Group group;
  GroupRecord record;
} Buffer;

static THREAD_LOCAL Buffer *buffers;

/* Returns that of the call which is about to be made, and moves it to the front. */
static Buffer *current_buffer(Word writes) {
  Slot *slot = offlens_slot;
  Buffer **link = &buffers;
  while (*link && ((*link)->slot != slot || (*link)->record.writes != writes)) link = &(*link)->next;
  Buffer *buffer = *link;
  if (buffer) {
    *link = buffer->next;
  } else {
    buffer = NEW(Buffer);
    buffer->slot = slot, buffer->group.record = &buffer->record;
    Word call = slot - slots_of(slot->owner);
    buffer->record = (GroupRecord){.group = &buffer->group, .node = slot->owner, .index = -1 - call, .writes = writes};
  }
  buffer->next = buffers;
  return buffers = buffer;
}

void offlens_buffer(uintptr_t low, Word count, Word element_bytes, Word writes) {
  Word bytes;
  if (busy || !low || count <= 0 || element_bytes <= 0 || __builtin_mul_overflow(count, element_bytes, &bytes)) return;
  busy++;
  Group *group = &current_buffer(writes)->group;
  busy--;
  Span *span = &group->span;
  uintptr_t high = low + bytes;
  int continues = low >= span->from && high <= span->to && low <= span->high + PAGE && high + PAGE >= span->low;
  if (continues) span->low = MIN(span->low, low), span->high = MAX(span->high, high), span->bytes += bytes;
  else offlens_bind((Word *)group, 0, low, high, bytes);
}

void offlens_buffer_list(uintptr_t list, Word count, Word writes) {
  const struct iovec *parts = (const struct iovec *)list;
  for (Word i = 0; i < count; i++) offlens_buffer((uintptr_t)parts[i].iov_base, parts[i].iov_len, 1, writes);
}

/* An array section that is not dense counts from its first element to its last. */
void offlens_buffer_array(uintptr_t descriptor, Word writes) {
  const Array *array = (const Array *)descriptor;
  uintptr_t low = (uintptr_t)array->base;
  Word bytes = array->element_bytes;
  for (int at = 0; at < array->rank; at++) {
    if (array->dimensions[at].extent <= 0) return;
    Word reach = (array->dimensions[at].extent - 1) * array->dimensions[at].step_bytes;
    low += MIN(reach, 0), bytes += MAX(reach, -reach);
  }
  offlens_buffer(low, bytes, 1, writes);
}

/* A message without a type reaches to the end of its object. MPI is asked about a type only where the buffer is a real
   one: the type that goes with MPI_IN_PLACE need not be valid. Fortran passes the count and the type by reference. */
void offlens_message(uintptr_t low, Word count, Word type, Word is_fortran, Word writes) {
  Word room = busy ? 0 : bytes_to_end_of_object(low);
  if (!room) return;
  if (!type) return offlens_buffer(low, room, 1, writes);
  if (is_fortran) count = *(int *)count;
  if (count <= 0) return;
  static void *functions[2];
  int element_bytes = sizeof(double), error;
  busy++;
  void *size_of = __atomic_load_n(&functions[is_fortran], __ATOMIC_RELAXED);
  if (!size_of) size_of = dlsym(RTLD_DEFAULT, is_fortran ? "pmpi_type_size_" : "PMPI_Type_size");
  __atomic_store_n(&functions[is_fortran], size_of, __ATOMIC_RELAXED);
  if (size_of) ((void (*)(Word, int *, int *))size_of)(type, &element_bytes, &error);
  busy--;
  offlens_buffer(low, MIN(count * element_bytes, room), 1, writes);
}
