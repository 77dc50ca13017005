/* The floor for a TCP round trip: two processes that poll a bare socket. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "loopback.h"
#include "pair.h"

static int without_delay(int connection) {
    insist(setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0,
           "set TCP_NODELAY");
    return connection;
}

static bool put(int connection, const struct question *question) {
    return send(connection, question, sizeof *question, MSG_NOSIGNAL) == sizeof *question ||
           fail("the other end has gone");
}

static bool take(int connection, struct question *question) {
    for (size_t got = 0; got < sizeof *question;) {
        ssize_t count =
            recv(connection, (char *)question + got, sizeof *question - got, MSG_DONTWAIT);
        if (count > 0)
            got += (size_t)count;
        else if (count == 0 || errno != EAGAIN)
            return fail("the other end has gone");
    }
    return true;
}

static void serve(void) {
    int port, listener = loopback_listen(&port);
    pair_announce(port);
    int connection = without_delay(loopback_accept(listener));
    for (struct question question; take(connection, &question) && put(connection, &question);)
        continue;
}

static bool carry(struct trial *trial, void *context) {
    int connection = *(int *)context;
    bool ok = (trial->width == 1 && !trial->bulk_size) || fail("this floor measures only latency");
    for (struct question question, answer; ok && trial_ask(trial, &question);)
        ok = put(connection, &question) && take(connection, &answer) &&
             trial_answer(trial, &question, &answer, sizeof answer);
    return ok;
}

static struct carrier connect_to(int port) {
    static int connection;
    connection = without_delay(loopback_connect(port));
    return (struct carrier){carry, &connection};
}

int main(int argc, char **argv) {
    pair_main(argc, argv, (struct pair){serve, connect_to});
}
