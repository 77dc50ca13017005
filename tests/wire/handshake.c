/* The handshake between two ends in memory, and against what else may be at the other end. */
#include <stdio.h>
#include <string.h>

#include "rpc/wire/bytes.h"
#include "rpc/wire/handshake.h"
#include "tests/support/check.h"

static mu_token tokens[2];
static mu_handshake dialler, acceptor;
static mu_error error;
static unsigned char message[MU_MAX_INTRODUCTION + 1];
static size_t consumed;

/* A NULL token is authentication off. */
static void start(mu_handshake *end, mu_purpose purpose, mu_role role, const char *token) {
    mu_settings settings = {.auth = token != NULL};
    snprintf(settings.token, sizeof settings.token, "%s", token ? token : "");
    assert_int_equal(mu_token_load(&tokens[role], &settings, &error), MUSTER_OK);
    unsigned char nonce[MU_NONCE_SIZE];
    mu_random(nonce, sizeof nonce);
    mu_handshake_init(end, purpose, role, &tokens[role], nonce);
}

static void start_both(const char *diallers_token, const char *acceptors_token) {
    start(&dialler, MU_FOR_STORE, MU_DIALLER, diallers_token);
    start(&acceptor, MU_FOR_STORE, MU_ACCEPTOR, acceptors_token);
}

static mu_handshake_step feed(mu_handshake *end, const void *bytes, size_t size) {
    return mu_handshake_feed(end, bytes, size, &consumed, &error);
}

#define assert_refuses(end, bytes, size, ...)                                                      \
    do {                                                                                           \
        assert_int_equal(feed(end, bytes, size), MU_HANDSHAKE_FAILED);                             \
        assert_fails(mu_report(&error), __VA_ARGS__);                                              \
    } while (0)

static void greet(const char *diallers_token, const char *acceptors_token) {
    start_both(diallers_token, acceptors_token);
    assert_int_equal(feed(&dialler, acceptor.greeting, MU_GREETING_SIZE), MU_HANDSHAKE_GREETED);
    assert_int_equal(feed(&acceptor, dialler.greeting, MU_GREETING_SIZE), MU_HANDSHAKE_MORE);
}

static size_t introduce(const mu_handshake *end) {
    return mu_handshake_introduce(end, "hello", 5, message);
}

static void payloads_cross_and_what_follows_is_left_alone(void **state) {
    static const char *const choices[] = {"secret", NULL};
    static const unsigned char largest[MU_MAX_PAYLOAD] = "large";
    for (size_t i = 0; i < countof(choices); i++) {
        greet(choices[i], choices[i]);
        size_t size = mu_handshake_introduce(&dialler, largest, sizeof largest, message);
        assert_int_equal(feed(&acceptor, message, size + 1), MU_HANDSHAKE_INTRODUCED);
        assert_int_equal(consumed, MU_MAX_INTRODUCTION);
        assert_int_equal(acceptor.payload_size, sizeof largest);
        assert_memory_equal(acceptor.payload, largest, sizeof largest);

        size = mu_handshake_introduce(&acceptor, NULL, 0, message);
        assert_int_equal(feed(&dialler, message, size + 1), MU_HANDSHAKE_INTRODUCED);
        assert_int_equal(consumed, MU_INTRODUCTION_OVERHEAD);
        assert_int_equal(dialler.payload_size, 0);
    }
}

static void trickle(mu_handshake *end, const unsigned char *bytes, size_t size,
                    mu_handshake_step last) {
    for (size_t i = 0; i < size; i++) {
        assert_int_equal(feed(end, bytes + i, 1), i + 1 < size ? MU_HANDSHAKE_MORE : last);
        assert_int_equal(consumed, 1);
    }
}

static void it_works_a_byte_at_a_time(void **state) {
    start_both("secret", "secret");
    trickle(&dialler, acceptor.greeting, MU_GREETING_SIZE, MU_HANDSHAKE_GREETED);
    trickle(&acceptor, dialler.greeting, MU_GREETING_SIZE, MU_HANDSHAKE_MORE);
    trickle(&acceptor, message, introduce(&dialler), MU_HANDSHAKE_INTRODUCED);
    trickle(&dialler, message, introduce(&acceptor), MU_HANDSHAKE_INTRODUCED);
    assert_memory_equal(dialler.payload, "hello", 5);
}

static void a_wrong_token_tells_both_ends_what_to_do(void **state) {
    greet("secret", "other");
    strcpy(tokens[MU_DIALLER].source, "/home/me/token");
    assert_refuses(&acceptor, message, introduce(&dialler), MUSTER_DENIED, "set MUSTER_TOKEN");
    assert_null(acceptor.payload);
    assert_refuses(&dialler, message, mu_handshake_reject(message), MUSTER_DENIED,
                   "different token", "copy /home/me/token");
}

static void an_acceptor_without_the_token_is_refused_too(void **state) {
    greet("secret", "other");
    assert_refuses(&dialler, message, introduce(&acceptor), MUSTER_DENIED, "different token");
}

static void a_replay_is_refused(void **state) {
    greet("secret", "secret");
    size_t size = introduce(&dialler);
    start(&acceptor, MU_FOR_STORE, MU_ACCEPTOR, "secret");
    assert_int_equal(feed(&acceptor, dialler.greeting, MU_GREETING_SIZE), MU_HANDSHAKE_MORE);
    assert_refuses(&acceptor, message, size, MUSTER_DENIED, "token");
}

static void a_reflection_is_refused(void **state) {
    greet("secret", "secret");
    assert_refuses(&dialler, message, introduce(&dialler), MUSTER_DENIED, "token");
    start_both("secret", "secret");
    assert_refuses(&dialler, dialler.greeting, MU_GREETING_SIZE, MUSTER_PROTOCOL,
                   "no Muster store");
}

static void no_changed_byte_goes_unnoticed(void **state) {
    for (size_t i = 0; i < MU_GREETING_SIZE + MU_INTRODUCTION_OVERHEAD + 5; i++) {
        start_both("secret", "secret");
        feed(&dialler, acceptor.greeting, MU_GREETING_SIZE);
        unsigned char all[MU_GREETING_SIZE + MU_MAX_INTRODUCTION] = {0};
        memcpy(all, dialler.greeting, MU_GREETING_SIZE);
        memcpy(all + MU_GREETING_SIZE, message, introduce(&dialler));
        all[i] ^= 1;
        assert_int_equal(feed(&acceptor, all, sizeof all), MU_HANDSHAKE_FAILED);
    }
}

static void another_version_is_named_from_its_first_eight_bytes(void **state) {
    start_both("secret", "secret");
    assert_refuses(&dialler, "MUSTER\x07\x01", 8, MUSTER_PROTOCOL, "version 263", "version 1");
}

static void a_stranger_is_refused_at_its_first_byte(void **state) {
    start_both("secret", "secret");
    assert_refuses(&acceptor, "G", 1, MUSTER_PROTOCOL, "no Muster");
    assert_refuses(&dialler, "HTTP/1.1 400 Bad", 16, MUSTER_PROTOCOL,
                   "what answers is no Muster store", "HTTP");
}

static void a_greeting_ends_as_an_http_request_does(void **state) {
    start_both("secret", "secret");
    assert_memory_equal(dialler.greeting + MU_GREETING_SIZE - 4, "\r\n\r\n", 4);
}

static void a_worker_is_not_taken_for_a_store(void **state) {
    start(&dialler, MU_FOR_STORE, MU_DIALLER, "secret");
    start(&acceptor, MU_FOR_PIPE, MU_ACCEPTOR, "secret");
    assert_refuses(&dialler, acceptor.greeting, MU_GREETING_SIZE, MUSTER_PROTOCOL,
                   "what answers is no Muster store");
}

static void a_huge_length_is_refused_at_once(void **state) {
    static const uint32_t lengths[] = {MU_MAX_PAYLOAD + 1, 1u << 31, UINT32_MAX};
    for (size_t i = 0; i < countof(lengths); i++) {
        greet("secret", "secret");
        mu_put32(message, lengths[i]);
        assert_refuses(&acceptor, message, 4, MUSTER_PROTOCOL, "too long");
    }
}

static void authentication_off_at_one_end_is_explained_at_both(void **state) {
    start_both(NULL, "secret");
    assert_refuses(&dialler, acceptor.greeting, MU_GREETING_SIZE, MUSTER_DENIED, "off here",
                   "unset MUSTER_AUTH here");
    assert_refuses(&acceptor, dialler.greeting, MU_GREETING_SIZE, MUSTER_DENIED, "on here",
                   "MUSTER_AUTH=off");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(payloads_cross_and_what_follows_is_left_alone),
        cmocka_unit_test(it_works_a_byte_at_a_time),
        cmocka_unit_test(a_wrong_token_tells_both_ends_what_to_do),
        cmocka_unit_test(an_acceptor_without_the_token_is_refused_too),
        cmocka_unit_test(a_replay_is_refused),
        cmocka_unit_test(a_reflection_is_refused),
        cmocka_unit_test(no_changed_byte_goes_unnoticed),
        cmocka_unit_test(another_version_is_named_from_its_first_eight_bytes),
        cmocka_unit_test(a_stranger_is_refused_at_its_first_byte),
        cmocka_unit_test(a_greeting_ends_as_an_http_request_does),
        cmocka_unit_test(a_worker_is_not_taken_for_a_store),
        cmocka_unit_test(a_huge_length_is_refused_at_once),
        cmocka_unit_test(authentication_off_at_one_end_is_explained_at_both),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
