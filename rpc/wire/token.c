/* Finds the token, and makes the user's token file. Keeps no state: any thread may call it. */
#include "rpc/wire/token.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

enum {
    MAX_FILE_SIZE = 4096,
    NEW_TOKEN_BYTES = 32,
};

#define REMEDY "set MUSTER_TOKEN, or MUSTER_TOKEN_FILE to a file that holds a token"

void mu_token_digest(const mu_token *token, const char *purpose, const char *text, void *bytes,
                     size_t size) {
    unsigned char digest[crypto_auth_hmacsha256_BYTES];
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, token->key, token->enabled ? sizeof token->key : 0);
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)purpose, strlen(purpose));
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)text, strlen(text));
    crypto_auth_hmacsha256_final(&state, digest);
    memcpy(bytes, digest, size);
}

void mu_random(void *bytes, size_t size) {
    randombytes_buf(bytes, size);
}

static bool is_blank(char character) {
    return character == ' ' || (character >= '\t' && character <= '\r');
}

/* False if there is nothing but white space. */
static bool derive_key(mu_token *token, const char *text, size_t size) {
    while (size && is_blank(text[size - 1]))
        size--;
    for (; size && is_blank(*text); size--)
        text++;
    crypto_generichash(token->key, sizeof token->key, (const unsigned char *)text, size, NULL, 0);
    return size > 0;
}

bool mu_token_derive(mu_token *token, const char *text) {
    return token->enabled = derive_key(token, text, strlen(text));
}

/* Returns the size, or a negative errno. The file may be a pipe. */
static ssize_t read_file(const char *path, char *text, size_t capacity) {
    FILE *file = fopen(path, "re");
    if (!file)
        return -errno;
    size_t size = fread(text, 1, capacity, file);
    ssize_t result = ferror(file) ? -errno : (ssize_t)size;
    fclose(file);
    return result;
}

static muster_status load_file(mu_token *token, const char *path, mu_error *error) {
    snprintf(token->source, sizeof token->source, "%s", path);
    char text[MAX_FILE_SIZE + 1] = "";
    ssize_t size = read_file(path, text, sizeof text);
    if (size < 0)
        return mu_error_set(error, MUSTER_SYSTEM, "cannot read the token file %s: %s; " REMEDY,
                            path, mu_strerror((int)-size));
    bool has_text = derive_key(token, text, (size_t)size);
    sodium_memzero(text, sizeof text);
    if (size > MAX_FILE_SIZE)
        return mu_error_set(error, MUSTER_INVALID, "the token file %s is over %d bytes; " REMEDY,
                            path, MAX_FILE_SIZE);
    if (!has_text)
        return mu_error_set(error, MUSTER_INVALID,
                            "the token file %s is empty; put a secret in it, or " REMEDY, path);
    return MUSTER_OK;
}

static bool write_new_token(int descriptor) {
    unsigned char secret[NEW_TOKEN_BYTES];
    char text[2 * sizeof secret + 1];
    mu_random(secret, sizeof secret);
    sodium_bin2hex(text, sizeof text, secret, sizeof secret);
    return dprintf(descriptor, "%s\n", text) > 0 && fsync(descriptor) == 0;
}

/* Never replaces a file, so the first of many racing processes wins. NFS can do that only with
 * link(), and file systems without hard links only with renameat2(). */
static bool publish(const char *draft, const char *path) {
    return link(draft, path) == 0 || errno == EEXIST ||
           renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) == 0 || errno == EEXIST;
}

/* The file gets its name only when it is whole. Returns 0 or an errno. */
static int make_file(const char *path) {
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s.XXXXXX", path) >= (int)sizeof draft)
        return ENAMETOOLONG;
    int descriptor = mkostemp(draft, O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    int number = write_new_token(descriptor) && publish(draft, path) ? 0 : errno;
    close(descriptor);
    unlink(draft);
    return number;
}

/* Makes the folders on the way to `path` that lie beyond its first `existing` characters. */
static int make_folders(char *path, size_t existing) {
    for (char *slash = path + existing; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        int number = mkdir(path, 0700) == 0 ? 0 : errno;
        *slash = '/';
        if (number && number != EEXIST)
            return number;
    }
    return 0;
}

static muster_status load_user_file(mu_token *token, mu_error *error) {
    char path[PATH_MAX], home[PATH_MAX];
    size_t home_length = sizeof home;
    const char *configuration = getenv("XDG_CONFIG_HOME");
    if (configuration && *configuration == '/') {
        snprintf(path, sizeof path, "%s/muster/token", configuration);
        home_length = 0;
    } else if (uv_os_homedir(home, &home_length) == 0 && *home == '/') {
        snprintf(path, sizeof path, "%s/.config/muster/token", home);
    } else {
        return mu_error_set(error, MUSTER_SYSTEM,
                            "there is no home directory to keep a token in; " REMEDY);
    }

    struct stat status;
    if (stat(path, &status) < 0 && errno == ENOENT) {
        int number = make_folders(path, home_length);
        if (number || (number = make_file(path)))
            return mu_error_set(error, MUSTER_SYSTEM, "cannot make the token file %s: %s; " REMEDY,
                                path, mu_strerror(number));
    }
    return load_file(token, path, error);
}

muster_status mu_token_load(mu_token *token, const mu_settings *settings, mu_error *error) {
    *token = (mu_token){.enabled = settings->auth, .source = MU_TOKEN_VARIABLE};
    if (sodium_init() < 0)
        return mu_error_set(error, MUSTER_SYSTEM, "cannot initialise libsodium");
    if (!settings->auth)
        return MUSTER_OK;
    if (!*settings->token)
        return *settings->token_file ? load_file(token, settings->token_file, error)
                                     : load_user_file(token, error);
    if (!derive_key(token, settings->token, strlen(settings->token)))
        return mu_error_set(error, MUSTER_INVALID,
                            "MUSTER_TOKEN is only white space; set it to a secret, or unset it");
    return MUSTER_OK;
}
