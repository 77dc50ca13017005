/* What a small job keeps in a real Redis: the keys, and the shape of the records in them. Workers
 * of two releases run their own scripts on the same keys, so a change here needs a new prefix. */
#include <hiredis.h>

#include "tests/redis/server.h"
#include "tests/store/fixture.h"

/* Sessions have random names and streams serial numbers, so those are left out. */
static const char survey[] =
    "local facts = {}\n"
    "for _, key in ipairs(redis.call('KEYS', '*')) do\n"
    "  local kind = redis.call('TYPE', key).ok\n"
    "  local name = key:gsub(':inbox:.*', ':inbox:SESSION'):gsub(':news:.*', ':news:NUMBER')\n"
    "  facts[name .. ' = ' .. kind] = true\n"
    "  if key:find(':records$') then\n"
    "    for _, field in ipairs(redis.call('HKEYS', key)) do\n"
    "      local record = cmsgpack.unpack(redis.call('HGET', key, field))\n"
    "      for part, value in pairs(type(record) == 'table' and record or {record}) do\n"
    "        facts[name .. ' ' .. field:match('%Z*') .. '.' .. part .. ' = ' .. type(value)] = "
    "true\n"
    "      end\n"
    "    end\n"
    "  elseif key:find(':relations$') then\n"
    "    for _, tuple in ipairs(redis.call('ZRANGE', key, 0, -1)) do\n"
    "      local _, parts = tuple:gsub('%z', '')\n"
    "      facts[name .. ' ' .. tuple:match('%Z*') .. '/' .. parts] = true\n"
    "    end\n"
    "  end\n"
    "end\n"
    "local lines = {}\n"
    "for fact in pairs(facts) do lines[#lines + 1] = fact end\n"
    "return table.concat(lines, '\\n')\n";

int main(void) {
    session *workers[3];
    fixture_start(NULL);
    join_job(workers, 3, 3);
    ASK(workers[0], MU_STORE_SET, .key = "k", VALUE("v"), .ephemeral = true);
    ASK(workers[0], MU_STORE_WATCH, .key = "k");
    ASK(workers[0], MU_STORE_WATCH_MEMBERS, .key = NULL);
    ASK(workers[1], MU_STORE_LOOKUP, .key = "w0");
    assert_true(is_pending(SUBMIT(workers[0], MU_STORE_WAIT, .key = "missing")));
    assert_true(is_pending(arrive(workers[1], "step")));
    assert_true(is_pending(SUBMIT(workers[2], MU_STORE_VOTE, .number = 1)));

    redisContext *context = redisConnect("127.0.0.1", redis_port());
    assert_true(context && !context->err);
    redisReply *reply = redisCommand(context, "EVAL %s 0", survey);
    assert_non_null(reply);
    puts(reply->str);
    assert_int_equal(reply->type, REDIS_REPLY_STRING);
    freeReplyObject(reply);
    redisFree(context);
    return fixture_finish(NULL);
}
