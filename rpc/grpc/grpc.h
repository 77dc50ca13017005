/* gRPC's C core, from 1.51 on. Its declarations move between headers, so only this file names them.
 */
#ifndef MU_GRPC_GRPC_H
#define MU_GRPC_GRPC_H

#include <grpc/byte_buffer.h>
#include <grpc/byte_buffer_reader.h>
#include <grpc/grpc.h>
#include <grpc/grpc_posix.h>
#include <grpc/grpc_security.h>
#include <grpc/slice.h>
#include <grpc/slice_buffer.h>
#include <grpc/support/alloc.h>
#include <grpc/support/time.h>
#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif

#define MU_GRPC_FOR_EVER gpr_inf_future(GPR_CLOCK_MONOTONIC)

#endif
