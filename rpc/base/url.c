#include "rpc/base/url.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rpc/base/parse.h"

#define URL_FORM                                                                                   \
    "use tcp://HOST:PORT or file://PATH, redis://HOST, or for gRPC grpc:// or grpcs://HOST:PORT"
#define REDIS_FORM "use redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], percent-encoded"
#define ENDPOINT_FORM "use HOST or HOST:PORT, with an IPv6 address in brackets"

enum {
    REDIS_PORT = 6379
};

static const mu_keyword schemes[] = {{"tcp", MU_URL_TCP},     {"file", MU_URL_FILE},
                                     {"grpc", MU_URL_GRPC},   {"grpcs", MU_URL_GRPCS},
                                     {"redis", MU_URL_REDIS}, {NULL, 0}};

static mu_text between(const char *start, const char *end) {
    return (mu_text){start, (size_t)(end - start)};
}

static bool is_host_name(const char *text) {
    return !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                              "0123456789.-_")];
}

/* With or without a zone, as in fe80::1%eth0. */
static bool is_ipv6_address(const char *text) {
    const char *zone = strchrnul(text, '%');
    char digits[INET6_ADDRSTRLEN];
    struct in6_addr address;
    return mu_text_copy(digits, sizeof digits, between(text, zone)) &&
           inet_pton(AF_INET6, digits, &address) == 1 &&
           (!*zone || (zone[1] && is_host_name(zone + 1)));
}

/* Returns what is wrong, or NULL. A missing port is -1. */
static const char *split_endpoint(mu_endpoint *endpoint, mu_text text) {
    const char *end = text.start + text.size;
    const char *colon = memchr(text.start, ':', text.size);
    bool bracketed = text.size && text.start[0] == '[';
    mu_text host = text;
    const char *rest = end;
    if (bracketed) {
        const char *bracket = memchr(text.start, ']', text.size);
        if (!bracket)
            return "lacks its closing bracket";
        host = between(text.start + 1, bracket);
        rest = bracket + 1;
    } else if (colon && colon == memrchr(text.start, ':', text.size)) {
        host = between(text.start, colon);
        rest = colon;
    }

    *endpoint = (mu_endpoint){.port = -1};
    if (!host.size)
        return "has no host";
    if (!mu_text_copy(endpoint->host, sizeof endpoint->host, host))
        return "has a host name that is too long";
    if (bracketed || strchr(endpoint->host, ':')) {
        if (!is_ipv6_address(endpoint->host))
            return "has a host that is neither a name nor an address";
    } else if (!is_host_name(endpoint->host)) {
        return "has a character that no host name has";
    }
    if (rest < end &&
        (*rest != ':' || !mu_parse_integer(between(rest + 1, end), 65535, &endpoint->port)))
        return "has a port that is not a number up to 65535";
    return NULL;
}

muster_status mu_endpoint_parse(mu_endpoint *endpoint, const char *text, mu_error *error) {
    const char *fault = split_endpoint(endpoint, (mu_text){text, strlen(text)});
    if (fault)
        return mu_error_set(error, MUSTER_INVALID, "\"%.300s\" %s; " ENDPOINT_FORM, text, fault);
    if (endpoint->port < 0)
        endpoint->port = 0;
    return MUSTER_OK;
}

const char *mu_endpoint_format(const mu_endpoint *endpoint, char text[MU_ENDPOINT_TEXT_SIZE]) {
    snprintf(text, MU_ENDPOINT_TEXT_SIZE, strchr(endpoint->host, ':') ? "[%s]:%d" : "%s:%d",
             endpoint->host, endpoint->port);
    return text;
}

static const char *split_host_and_port(mu_url *url, mu_text rest) {
    if (rest.size && rest.start[rest.size - 1] == '/')
        rest.size--;
    const char *fault = split_endpoint(&url->endpoint, rest);
    if (fault || url->endpoint.port >= 0)
        return fault;
    bool bare_ipv6 = rest.start[0] != '[' && strchr(url->endpoint.host, ':');
    return bare_ipv6 ? "needs brackets around its IPv6 address, and then a port" : "has no port";
}

static const char *split_file(mu_url *url, mu_text rest) {
    if (!rest.size)
        return "has no path";
    return mu_text_copy(url->path, sizeof url->path, rest) ? NULL : "has a path that is too long";
}

static const char *percent_decode(char *to, size_t capacity, mu_text text) {
    for (const char *at = text.start, *end = at + text.size; at < end; at++, to++) {
        if (--capacity == 0)
            return "has a user or a password that is too long";
        *to = *at;
        if (*at != '%')
            continue;
        if (end - at < 3 || !isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]))
            return "has a % without two hexadecimal digits after it (a % itself is %25)";
        *to = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
        if (!*to)
            return "has a zero byte in its user or its password";
        at += 2;
    }
    *to = '\0';
    return NULL;
}

/* One word alone is a password, as it is to redis-cli. */
static const char *split_login(mu_redis_login *login, mu_text text) {
    const char *colon = memchr(text.start, ':', text.size);
    const char *fault =
        colon ? percent_decode(login->user, sizeof login->user, between(text.start, colon)) : NULL;
    mu_text password = colon ? between(colon + 1, text.start + text.size) : text;
    return fault ? fault : percent_decode(login->password, sizeof login->password, password);
}

static const char *split_redis(mu_url *url, const char *text, const char *rest) {
    url->login = (mu_redis_login){0};
    if (!mu_text_copy(url->login.url, sizeof url->login.url, (mu_text){text, strlen(text)}))
        return "is too long";
    const char *at = strrchr(rest, '@');
    const char *fault = at ? split_login(&url->login, between(rest, at)) : NULL;
    if (fault)
        return fault;
    const char *host = at ? at + 1 : rest, *slash = strchrnul(host, '/');
    if (*slash && slash[1] &&
        !mu_parse_integer((mu_text){slash + 1, strlen(slash + 1)}, INT_MAX, &url->login.database))
        return "has a database that is not a number";
    fault = split_endpoint(&url->endpoint, between(host, slash));
    if (!fault && *host != '[' && strchr(url->endpoint.host, ':'))
        return "needs brackets around its IPv6 address";
    if (url->endpoint.port < 0)
        url->endpoint.port = REDIS_PORT;
    return fault;
}

static bool looks_like_redis(const char *text) {
    mu_text scheme = between(text, strchrnul(text, ':'));
    return text[scheme.size] && (mu_text_is(scheme, "redis") || mu_text_is(scheme, "rediss"));
}

static const char *split_url(mu_url *url, const char *text) {
    const char *separator = strstr(text, "://");
    int scheme;
    if (!separator)
        return "has no scheme";
    if (mu_text_is(between(text, separator), "rediss"))
        return "asks for Redis over TLS, which Muster does not speak";
    if (!mu_parse_keyword(between(text, separator), schemes, &scheme))
        return "has an unknown scheme";
    *url = (mu_url){.scheme = (mu_url_scheme)scheme};
    if (scheme == MU_URL_REDIS)
        return split_redis(url, text, separator + 3);
    mu_text rest = {separator + 3, strlen(separator + 3)};
    return scheme == MU_URL_FILE ? split_file(url, rest) : split_host_and_port(url, rest);
}

const char *mu_url_scheme_name(mu_url_scheme scheme) {
    const mu_keyword *keyword = schemes;
    while (keyword->word && keyword->value != (int)scheme)
        keyword++;
    return keyword->word;
}

/* What comes before an @ may be a password. So may any part of a Redis URL that is mistyped. */
const char *mu_url_display(const char *text, char shown[MU_URL_DISPLAY_SIZE]) {
    const char *at = strrchr(text, '@');
    if (looks_like_redis(text))
        snprintf(shown, MU_URL_DISPLAY_SIZE, "%.*s://...", (int)strcspn(text, ":"), text);
    else
        snprintf(shown, MU_URL_DISPLAY_SIZE, "%s%.300s", at ? "..." : "", at ? at : text);
    return shown;
}

muster_status mu_url_parse(mu_url *url, const char *text, mu_error *error) {
    if (!text)
        return mu_error_set(error, MUSTER_INVALID, "the URL is NULL; " URL_FORM);
    const char *fault = split_url(url, text);
    if (!fault)
        return MUSTER_OK;
    char shown[MU_URL_DISPLAY_SIZE];
    return mu_error_set(error, MUSTER_INVALID, "\"%s\" %s; %s", mu_url_display(text, shown), fault,
                        looks_like_redis(text) ? REDIS_FORM : URL_FORM);
}

const char *mu_url_format(mu_url_scheme scheme, const mu_endpoint *endpoint,
                          char text[MU_URL_TEXT_SIZE]) {
    char place[MU_ENDPOINT_TEXT_SIZE];
    snprintf(text, MU_URL_TEXT_SIZE, "%s://%s", mu_url_scheme_name(scheme),
             mu_endpoint_format(endpoint, place));
    return text;
}
