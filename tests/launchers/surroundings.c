/* What a worker learns of other processes, and which directories it trusts to meet in. */
#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "rpc/base/directory.h"
#include "rpc/launcher/ancestry.h"
#include "tests/support/check.h"

static void a_process_is_read_whatever_its_name(void **state) {
    mu_process self, parent = {0};
    assert_int_equal(prctl(PR_SET_NAME, "a) Z 1 (\n"), 0);
    assert_int_equal(mu_process_read(&self, getpid()), 0);
    assert_string_equal(self.name, "a) Z 1 (\n");
    assert_false(self.is_zombie);
    assert_true(mu_ancestor_next(&parent));
    assert_int_equal(self.parent, parent.pid);
    assert_in_range(parent.started, 0, self.started);
}

static void a_process_that_has_ended_is_a_zombie_and_then_absent(void **state) {
    pid_t pid = fork();
    if (pid == 0)
        _exit(0);
    mu_process child;
    assert_int_equal(waitid(P_PID, (id_t)pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    assert_int_equal(mu_process_read(&child, pid), 0);
    assert_true(child.is_zombie);
    assert_int_equal(waitpid(pid, NULL, 0), pid);
    assert_int_equal(mu_process_read(&child, pid), ESRCH);
}

static void only_a_directory_closed_to_others_is_private(void **state) {
    char folder[] = "/tmp/muster-private-XXXXXX";
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder), 0);
    assert_false(mu_directory_is_private("own"));
    assert_true(mu_directory_make_private("own"));
    assert_true(mu_directory_make_private("own"));
    assert_int_equal(symlink("own", "link"), 0);
    assert_false(mu_directory_make_private("link"));
    assert_int_equal(chmod("own", S_IRWXU | S_IXOTH), 0);
    assert_false(mu_directory_make_private("own"));
    assert_false(unlink("link") || rmdir("own") || chdir("/") || rmdir(folder));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_is_read_whatever_its_name),
        cmocka_unit_test(a_process_that_has_ended_is_a_zombie_and_then_absent),
        cmocka_unit_test(only_a_directory_closed_to_others_is_private),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
