// A value whose type is local or private, which nvcc lets no kernel capture.
template <size_t Count, size_t Alignment> struct Bytes {
  template <class Type> OFFLENS_INLINE const Type &as() const { return *reinterpret_cast<const Type *>(this); }
  alignas(Alignment) unsigned char bytes[Count];
};
template <class Type> Bytes<sizeof(Type), alignof(Type)> bytes_of(const Type &value) {
  Bytes<sizeof(Type), alignof(Type)> copied;
  return memcpy(copied.bytes, static_cast<const void *>(&value), sizeof value), copied;
}
