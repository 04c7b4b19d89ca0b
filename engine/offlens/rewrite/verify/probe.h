/* Included in every unit of the scratch build. */
#ifdef __cplusplus
extern "C" {
#endif
struct offlens_span;
int offlens_probe_wants(int loop, int has_iterations);
void offlens_probe_save(const struct offlens_span *spans, int count);
void offlens_probe_record(int loop, int is_port, const struct offlens_span *spans, int count);
void offlens_probe_restore(const struct offlens_span *spans, int count);
void offlens_probe_start(void);
void offlens_probe_stop(int loop);
void offlens_probe_launched(int is_gpu, const char *device);
/* For `probe_copies.c`. */
double offlens_probe_now_s(void);
void offlens_probe_copied(int to_device, long bytes, double seconds);
#ifdef __cplusplus
}
#endif
