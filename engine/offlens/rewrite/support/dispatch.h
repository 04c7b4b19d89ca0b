template <class Range, class Body, class... Reductions>
void dispatch(const Range &nest, const Body &body, Reductions... reductions) {
  static_assert(std::is_trivially_copyable<Body>::value, "a kernel can capture only plain data");
  if (nest.is_empty()) return sizeof...(reductions) ? wait() : void();
  if (offlens_observe) offlens_observe(nest.file, nest.line, has_device && nest.is_parallel);
  if (has_device && nest.is_parallel) return launch(nest, body, reductions...);
  wait();
  on_host(nest, body, reductions...);
}
