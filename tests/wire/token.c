/* Where the token comes from. Each test works in a temporary folder, which is also its home. */
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rpc/wire/token.h"
#include "tests/support/check.h"

#define USER_FILE ".config/muster/token"

static char home[64];
static mu_settings settings;
static mu_token token;

static int enter_home(void **state) {
    assert_non_null(mkdtemp(strcpy(home, "/tmp/muster-token-XXXXXX")));
    setenv("HOME", home, 1);
    unsetenv("XDG_CONFIG_HOME");
    settings = (mu_settings){.auth = true};
    return chdir(home);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    return remove(path);
}

static int remove_home(void **state) {
    return nftw(home, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static muster_status load(void) {
    mu_error error;
    return mu_token_load(&token, &settings, &error) == MUSTER_OK ? MUSTER_OK : mu_report(&error);
}

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static bool loads_the_same_as(const char *text) {
    mu_token other;
    mu_error error;
    mu_settings direct = {.auth = true};
    snprintf(direct.token, sizeof direct.token, "%s", text);
    assert_int_equal(mu_token_load(&other, &direct, &error), MUSTER_OK);
    assert_ok(load());
    return token.enabled && memcmp(token.key, other.key, sizeof token.key) == 0;
}

static void the_variable_beats_the_named_file_which_beats_the_users(void **state) {
    assert_ok(load());
    write_file(USER_FILE, "third");
    assert_true(loads_the_same_as("third"));
    assert_non_null(strstr(token.source, home));
    write_file(strcpy(settings.token_file, "named"), "second");
    assert_true(loads_the_same_as("second"));
    assert_string_equal(token.source, "named");
    strcpy(settings.token, "first");
    assert_true(loads_the_same_as("first"));
    assert_string_equal(token.source, "MUSTER_TOKEN");
}

static void white_space_counts_only_inside(void **state) {
    write_file(strcpy(settings.token_file, "named"), " \ttwo words\r\n");
    assert_true(loads_the_same_as("two words"));
    assert_false(loads_the_same_as("twowords"));
    strcpy(settings.token, " \n");
    assert_fails(load(), MUSTER_INVALID, "MUSTER_TOKEN", "white space");
}

static void the_users_file_is_private_lasting_and_unlike_any_other(void **state) {
    assert_ok(load());
    mu_token first = token;
    struct stat status;
    assert_int_equal(stat(USER_FILE, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_ok(load());
    assert_memory_equal(token.key, first.key, sizeof token.key);
    remove(USER_FILE);
    assert_ok(load());
    assert_memory_not_equal(token.key, first.key, sizeof token.key);
}

static void xdg_config_home_is_honoured_if_it_is_absolute(void **state) {
    char folder[128];
    snprintf(folder, sizeof folder, "%s/deep/settings", home);
    setenv("XDG_CONFIG_HOME", folder, 1);
    assert_ok(load());
    assert_int_equal(access("deep/settings/muster/token", F_OK), 0);
    assert_int_equal(access(".config", F_OK), -1);
    setenv("XDG_CONFIG_HOME", "relative", 1);
    assert_ok(load());
    assert_int_equal(access(USER_FILE, F_OK), 0);
}

static void racing_processes_agree_and_leave_one_file(void **state) {
    enum {
        RACERS = 64
    };
    mu_token *results = mmap(NULL, RACERS * sizeof token, PROT_READ | PROT_WRITE,
                             MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int gate[2];
    assert_int_equal(pipe(gate), 0);
    for (int i = 0; i < RACERS; i++) {
        if (fork() == 0) {
            mu_error error;
            close(gate[1]);
            require(read(gate[0], &(char){0}, 1) == 0);
            _exit(mu_token_load(&results[i], &settings, &error));
        }
    }
    close(gate[0]);
    close(gate[1]);
    for (int i = 0, status; i < RACERS; i++) {
        assert_true(wait(&status) > 0);
        assert_int_equal(status, 0);
    }
    assert_ok(load());
    for (int i = 0; i < RACERS; i++)
        assert_memory_equal(results[i].key, token.key, sizeof token.key);
    munmap(results, RACERS * sizeof token);

    glob_t files;
    assert_int_equal(glob(".config/muster/*", 0, NULL, &files), 0);
    assert_int_equal(files.gl_pathc, 1);
    globfree(&files);
}

static void a_file_that_holds_no_token_is_named(void **state) {
    strcpy(settings.token_file, "named");
    assert_fails(load(), MUSTER_SYSTEM, "named", "No such file", "MUSTER_TOKEN_FILE");
    assert_int_equal(access("named", F_OK), -1);
    write_file("named", "\n");
    assert_fails(load(), MUSTER_INVALID, "named", "is empty");
    assert_int_equal(truncate("named", MIB), 0);
    assert_fails(load(), MUSTER_INVALID, "named", "over 4096 bytes");
    snprintf(settings.token_file, sizeof settings.token_file, "%s", home);
    assert_fails(load(), MUSTER_SYSTEM, home, "Is a directory");
}

static void a_missing_home_is_explained_and_not_made(void **state) {
    setenv("HOME", "", 1);
    assert_fails(load(), MUSTER_SYSTEM, "no home directory", "set MUSTER_TOKEN");
    char absent[128];
    snprintf(absent, sizeof absent, "%s/absent", home);
    setenv("HOME", absent, 1);
    assert_fails(load(), MUSTER_SYSTEM, "cannot make", absent, "set MUSTER_TOKEN");
}

static void authentication_off_touches_no_file(void **state) {
    settings.auth = false;
    assert_ok(load());
    assert_false(token.enabled);
    assert_int_equal(access(".config", F_OK), -1);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, enter_home, remove_home)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_variable_beats_the_named_file_which_beats_the_users),
        TEST(white_space_counts_only_inside),
        TEST(the_users_file_is_private_lasting_and_unlike_any_other),
        TEST(xdg_config_home_is_honoured_if_it_is_absolute),
        TEST(racing_processes_agree_and_leave_one_file),
        TEST(a_file_that_holds_no_token_is_named),
        TEST(a_missing_home_is_explained_and_not_made),
        TEST(authentication_off_touches_no_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
