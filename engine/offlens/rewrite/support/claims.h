#ifndef OFFLENS_CLAIMS_PART
#define OFFLENS_CLAIMS_PART
/* Which iteration has touched each element: its number times two, plus one if it wrote. */
struct offlens_claims {
  struct offlens_span span;
  size_t element_bytes;
  long *owners;
  int clash;
};

static __inline__ struct offlens_claims offlens_claims_on(struct offlens_span span, size_t element_bytes) {
  long *owners = (long *)calloc((span.end - span.begin) / element_bytes + 1, sizeof(long));
  struct offlens_claims claims = {span, element_bytes, owners, owners == NULL};
  return claims;
}

static __inline__ void offlens_claim(struct offlens_claims *claims, const void *element, long iteration, int writes) {
  const long several_readers = -2;
  const uintptr_t address = (uintptr_t)element;
  long *owner;
  claims->clash |= address < claims->span.begin || address >= claims->span.end;
  if (claims->clash) return;
  owner = &claims->owners[(address - claims->span.begin) / claims->element_bytes];
  if (*owner == 0 || *owner / 2 == iteration) {
    *owner = 2 * iteration + (writes || *owner % 2);
  } else {
    claims->clash = writes || *owner % 2;
    *owner = several_readers;
  }
}

/* Ends the check. */
static __inline__ int offlens_no_clash(struct offlens_claims *claims) {
  free(claims->owners);
  return !claims->clash;
}
#endif
