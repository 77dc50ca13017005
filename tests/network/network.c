#include "tests/network/network.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

static bool write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    if (!file)
        return false;
    fputs(text, file);
    return fclose(file) == 0;
}

/* Valid until the next use. */
static const char *path_of(const char *folder, const char *host) {
    static char path[64];
    snprintf(path, sizeof path, "/run/%s%s", folder, host);
    return path;
}

/* A NULL host is the namespace that holds the switches. */
static bool run_script(const char *host, const char *script) {
    pid_t pid = fork();
    if (pid == 0) {
        if (host)
            host_enter(host);
        execl("/bin/sh", "sh", "-ec", script, (char *)NULL);
        _exit(127);
    }
    int status;
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

static bool isolate(void) {
    return unshare(CLONE_NEWNET | CLONE_NEWNS) == 0 &&
           mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("tmpfs", "/run", "tmpfs", 0, NULL) == 0;
}

static bool become_root(void) {
    char user[32], group[32];
    snprintf(user, sizeof user, "0 %u 1", geteuid());
    snprintf(group, sizeof group, "0 %u 1", getegid());
    return unshare(CLONE_NEWUSER) == 0 && write_file("/proc/self/setgroups", "deny") &&
           write_file("/proc/self/uid_map", user) && write_file("/proc/self/gid_map", group);
}

static _Noreturn void skip_all(const char *reason, const char *detail) {
    printf("The network tests are skipped: %s (%s).\n", reason, detail);
    exit(SKIP_RETURN_CODE);
}

void network_isolate_or_skip(void) {
    char path[8192];
    snprintf(path, sizeof path, "%s:/usr/sbin:/sbin", getenv("PATH") ? getenv("PATH") : "/bin");
    setenv("PATH", path, 1);
    if (!run_script(NULL, "command -v ip >/dev/null; command -v nft >/dev/null"))
        skip_all("ip or nft is missing", "install iproute2 and nftables");
    if ((geteuid() != 0 && !become_root()) || !isolate())
        skip_all("namespaces cannot be made here", strerror(errno));
    if (!run_script(NULL, "ip link add name probe type bridge; ip link add type veth\n"
                          "nft 'add table ip probe; add chain ip probe out"
                          " { type nat hook postrouting priority srcnat; masquerade; }'\n"
                          "echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad"))
        skip_all("the kernel lacks bridges, veth, nftables or IPv6", "see above");
}

void host_run(const char *host, const char *format, ...) {
    char script[1024];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(script, sizeof script, format, arguments);
    va_end(arguments);
    assert_in_range(length, 0, sizeof script - 1);
    if (!run_script(host, script))
        fail_msg("this failed on %s:\n%s", host ? host : "the switches", script);
}

static void add_host(const char *host) {
    static bool isolated;
    assert_true(isolated || isolate());
    isolated = true;
    host_set_names(host, "127.0.0.1 localhost\n");
    host_run(NULL, "ip netns add %s", host);
    /* An IPv6 address is otherwise unusable for its first second or two. */
    host_run(host, "ip link set lo up; echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad");
}

void host_plug(const char *host, const char *interface, const char *bridge, const char *addresses) {
    if (access(path_of("netns/", host), F_OK) != 0)
        add_host(host);
    host_run(NULL,
             "host=%s interface=%s bridge=%s\n"
             "ip link show dev $bridge >/dev/null 2>&1 ||\n"
             "  ip link add name $bridge up type bridge mcast_snooping 0\n"
             "ip link add name $host-$bridge up master $bridge"
             "  type veth peer name $interface netns $host",
             host, interface, bridge);
    host_run(host,
             "interface=%s; ip link set dev $interface up\n"
             "for address in %s; do ip address add $address dev $interface; done",
             interface, addresses);
}

void host_set_names(const char *host, const char *text) {
    assert_true(write_file(path_of("hosts.", host), text));
}

void host_filter(const char *host, const char *rules) {
    host_run(host,
             "nft -f - <<END\n"
             "table inet filter\n"
             "delete table inet filter\n"
             "table inet filter {\nchain arrivals {\ntype filter hook input priority 0\n%s\n}\n}\n"
             "END",
             rules);
}

void host_enter(const char *host) {
    int network = open(path_of("netns/", host), O_RDONLY | O_CLOEXEC);
    require(setns(network, CLONE_NEWNET) == 0);
    close(network);
    require(unshare(CLONE_NEWUTS | CLONE_NEWNS) == 0);
    require(sethostname(host, strlen(host)) == 0);
    require(mount(path_of("hosts.", host), "/etc/hosts", NULL, MS_BIND, NULL) == 0);
}
