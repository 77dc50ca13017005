/* Linkage of the public functions. Everything else in the library is hidden. */
#ifndef MUSTER_EXPORT_H
#define MUSTER_EXPORT_H

#ifdef __cplusplus
#define MUSTER_API extern "C" __attribute__((visibility("default")))
#else
#define MUSTER_API extern __attribute__((visibility("default")))
#endif

#endif
