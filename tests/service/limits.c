/* Bytes that must not reach protobuf-c, as requests and as replies. */
#include "tests/service/garden.h"

enum {
    TRUNK = 0x0a,
    BRANCH = 0x12,
    SHOOT = 0x3a,
};

static uint8_t buffer[256 * 1024];
static muster_stub stub;

/* Built from the inside out, at the buffer's end. */
static muster_message nested(int depth, uint8_t tag) {
    uint8_t *end = buffer + sizeof buffer;
    uint8_t *at = end;
    for (int i = 1; i < depth; i++) {
        size_t size = (size_t)(end - at);
        at -= 4;
        memcpy(at, (uint8_t[]){tag, size | 0x80, size >> 7 | 0x80, size >> 14}, 4);
    }
    return (muster_message){.body = at, .body_size = (size_t)(end - at)};
}

static muster_message repeated(size_t count, const char *field, size_t size) {
    for (size_t i = 0; i < count; i++)
        memcpy(buffer + i * size, field, size);
    return (muster_message){.body = buffer, .body_size = count * size};
}

#define BYTES(text) repeated(1, text, sizeof(text) - 1)

static void reply_with(muster_request *request, void *message) {
    muster_reply(request, message);
}

/* Sends the bytes to a typed method, then has an untyped function give them to a stub. */
static void check(muster_message bytes, muster_status status, const char *phrase) {
    static muster_message reply;
    if (!stub.agent) {
        stub = garden_start(MUSTER_ORDINARY);
        stub.worker = "worker0";
        assert_ok(muster_register(worker(0), "/test.Garden/Echo", reply_with, &reply, NULL));
    }
    outcome request =
        outcome_of(muster_call(worker(0), "worker1", "/test.Garden/Echo", &bytes, NULL, NULL));
    assert_outcome(request, status, phrase);
    reply = bytes;
    outcome replied = invoke(test__garden__echo, &stub, labelled("")).outcome;
    assert_outcome(replied, status, phrase);
    if (status != MUSTER_OK) {
        assert_int_equal(request.delivery, MUSTER_NOT_SENT);
        assert_int_equal(replied.delivery, MUSTER_MAY_HAVE_RUN);
    }
}

static void nesting_stops_at_100_by_any_route(void) {
    const uint8_t tags[] = {TRUNK, BRANCH, SHOOT};
    for (size_t i = 0; i < countof(tags); i++) {
        check(nested(100, tags[i]), MUSTER_OK, NULL);
        check(nested(101, tags[i]), MUSTER_TOO_LARGE, "nest more than 100 deep");
        check(nested(50000, tags[i]), MUSTER_TOO_LARGE, "nest more than 100 deep");
    }
}

static void bytes_that_only_look_nested_pass(void) {
    check(nested(1000, 0x22), MUSTER_OK, NULL); /* `data` */
    check(nested(1000, 0x7a), MUSTER_OK, NULL); /* an unknown field */
    check(repeated(1000, "\x12\x00", 2), MUSTER_OK, NULL);
}

static void unknown_fields_are_counted_over_the_whole_message(void) {
    check(repeated(65536, "\x78\x01", 2), MUSTER_OK, NULL);
    check(repeated(65537, "\x78\x01", 2), MUSTER_TOO_LARGE, "more than 65536 fields");
    check(repeated(16385, "\x12\x08\x78\x01\x78\x01\x78\x01\x78\x01", 10), MUSTER_TOO_LARGE,
          "more than 65536 fields");
}

static void a_singular_message_that_comes_twice_is_refused_and_not_half_merged(void) {
    check(BYTES("\x6a\x02\x08\x01\x6a\x00"), MUSTER_INVALID, "field 13 of a test.shapes.Tree");
    check(BYTES("\x0a\x00\x6a\x00\x0a\x00"), MUSTER_INVALID, "merge the two");
    check(BYTES("\x12\x04\x3a\x00\x3a\x00"), MUSTER_INVALID, "field 7 of");
    check(BYTES("\x6a\x00\x3a\x02\x0a\x00\x0a\x02\x6a\x00"), MUSTER_OK, NULL); /* out of order */
    check(BYTES("\x12\x02\x6a\x00\x12\x02\x6a\x00"), MUSTER_OK, NULL);         /* in two branches */
}

static void malformed_bytes_are_refused(void) {
    check(BYTES("\x1a\x05oak"), MUSTER_INVALID, "not a packed test.shapes.Tree");
    check(BYTES("\x0a\x02\x1a\x03oak"), MUSTER_INVALID, "at byte 2");
    check(BYTES("\x50\x80"), MUSTER_INVALID, "malformed");
    check(BYTES("\x00\x00"), MUSTER_INVALID, "malformed");
    check(BYTES("\x8a\x80\x80\x80\x10\x00"), MUSTER_INVALID, "malformed"); /* a tag of 33 bits */
    check(BYTES("\x08\x01"), MUSTER_INVALID, "wrong type");
    check(BYTES(""), MUSTER_OK, NULL);
}

static void a_string_is_never_cut_short(void) {
    check(BYTES("\x1a\x03o\0k"), MUSTER_INVALID, "NUL");
    check(BYTES("\x22\x03o\0k"), MUSTER_OK, NULL);
}

SUITE(TEST(nesting_stops_at_100_by_any_route), TEST(bytes_that_only_look_nested_pass),
      TEST(unknown_fields_are_counted_over_the_whole_message),
      TEST(a_singular_message_that_comes_twice_is_refused_and_not_half_merged),
      TEST(malformed_bytes_are_refused), TEST(a_string_is_never_cut_short))
