/* The flags that `muster plan` and `muster run` share, and the demand that they spell. */
#ifndef MU_CLI_PLACEMENT_FLAGS_H
#define MU_CLI_PLACEMENT_FLAGS_H

#include "../command.h"
#include "demand.h"

/* Clear of the letters that a command uses for its own flags. */
enum {
    MU_FLAG_ROLE = 0x100,
    MU_FLAG_COMMAND,
    MU_FLAG_REPLICAS,
    MU_FLAG_HOSTFILE,
    MU_FLAG_POLICY,
};

#define MU_PLACEMENT_SHORT_FLAGS "n:H:"

/* clang-format off */
#define MU_PLACEMENT_LONG_FLAGS                                                                    \
    {"workers", required_argument, NULL, 'n'},                                                     \
    {"role", required_argument, NULL, MU_FLAG_ROLE},                                               \
    {"command", required_argument, NULL, MU_FLAG_COMMAND},                                         \
    {"replicas", required_argument, NULL, MU_FLAG_REPLICAS},                                       \
    {"hosts", required_argument, NULL, 'H'},                                                       \
    {"hostfile", required_argument, NULL, MU_FLAG_HOSTFILE},                                       \
    {"policy", required_argument, NULL, MU_FLAG_POLICY}
/* clang-format on */

#define MU_PLACEMENT_HELP                                                                          \
    "  -n, --workers N   short for --role worker:N\n"                                              \
    "  --role NAME:COUNT[,cpus=C][,gpus=G][,avoid=ROLE][,avoid=gpu-hosts]\n"                       \
    "                    COUNT workers NAME0, NAME1, ..., each with C CPUs (default: 1) and G\n"   \
    "                    GPUs (default: 0; a fraction of one, or a whole number)\n"                \
    "  --command ROLE=LINE\n"                                                                      \
    "                    a shell line that this role runs in place of PROGRAM\n"                   \
    "  --replicas K      K independent jobs of these roles, placed together (default: 1)\n"        \
    "  -H, --hosts HOST[:SLOTS[:GPUS]],...\n"                                                      \
    "                    the hosts; a slot is one CPU (default: this machine)\n"                   \
    "  --hostfile FILE   the same, from lines of \"HOST slots=N gpus=G\"\n"                        \
    "  --policy POLICY   pack each replica on few hosts, or spread it evenly (default: pack)\n"

/* Starts as zero, but for `command`. It keeps pointers into argv. */
typedef struct mu_placement_flags {
    const mu_command *command; /* whose usage a mistake prints */
    const char *commands[MU_MAX_ROLES];
    int command_count;
    const char *roles[MU_MAX_ROLES]; /* the values of --role; NULL where -n came */
    int role_count;
    const char *workers, *replicas, *hosts, *hostfile, *policy;
} mu_placement_flags;

/* Notes a flag from mu_command_next_flag(). Returns false if it is not one of these. */
bool mu_placement_flags_take(mu_placement_flags *flags, int flag, const char *value);

/* Reads the flags' values and the hosts; a mistake exits with MU_EXIT_USAGE. This machine's GPUs
 * are looked for only if a role asks about them. The caller releases `demand`. */
void mu_placement_flags_settle(const mu_placement_flags *flags, mu_demand *demand);

#endif
