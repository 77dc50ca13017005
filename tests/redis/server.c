#include "tests/redis/server.h"

#include <hiredis.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "tests/support/support.h"

static pid_t server;
static int reservation = -1;
static redisContext *context;

int redis_port(void) {
    return socket_port(reservation);
}

static bool connect_to_server(void) {
    assert_int_equal(waitpid(server, NULL, WNOHANG), 0);
    redisFree(context);
    context = redisConnect("127.0.0.1", redis_port());
    return context && !context->err;
}

void redis_start(void) {
    if (reservation < 0)
        reservation = socket_reserve();
    const char *program = getenv("TEST_REDIS_SERVER");
    char port[8];
    snprintf(port, sizeof port, "%d", redis_port());
    server = fork();
    assert_true(server >= 0);
    if (server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        program = program ? program : "redis-server";
        execlp(program, program, "--bind", "127.0.0.1", "--port", port, "--save", "", "--logfile",
               "/dev/null", NULL);
        perror(program);
        _exit(127);
    }
    assert_eventually(connect_to_server());
    redis_command("PING");
}

void redis_kill(void) {
    if (!server)
        return;
    redisFree(context);
    context = NULL;
    redis_signal(SIGKILL);
    assert_int_equal(waitpid(server, NULL, 0), server);
    server = 0;
}

void redis_finish(void) {
    redis_kill();
    if (reservation >= 0)
        close(reservation);
    reservation = -1;
}

void redis_signal(int number) {
    assert_int_equal(kill(server, number), 0);
}

const char *redis_url(const char *login, const char *database) {
    static char url[128];
    snprintf(url, sizeof url, "redis://%s127.0.0.1:%d%s", login, redis_port(), database);
    return url;
}

long long redis_command(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = redisvCommand(context, format, arguments);
    va_end(arguments);
    require(reply);
    if (reply->type == REDIS_REPLY_ERROR)
        fail_msg("%s: %s", format, reply->str);
    long long number = reply->integer;
    freeReplyObject(reply);
    return number;
}

bool redis_tells(const char *text) {
    redisReply *reply = redisCommand(context, "INFO");
    require(reply && reply->str);
    bool found = strstr(reply->str, text) != NULL;
    freeReplyObject(reply);
    return found;
}

bool redis_is_empty(void) {
    return !redis_tells(":keys=");
}
