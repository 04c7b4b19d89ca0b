#ifdef _OPENMP
  Number seen, wanted;
  __atomic_load(&to, &seen, __ATOMIC_RELAXED);
  do wanted = operation(seen, value);
  while (!__atomic_compare_exchange(&to, &seen, &wanted, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
#else
  to = operation(to, value);
#endif
