#include "serve/server.h"

#ifdef TRACEFIX_LIBEVENT

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>

#include "serve/routes.h"

/* Limits of docs/limits.md. Browsers send the cookies of every server on localhost. */
#define MAX_REQUEST_SIZE ((ev_ssize_t)64 * 1024)
#define IDLE_SECONDS 60

#define MICROSECONDS_BETWEEN_LOOKS 100000

struct server {
    struct event_base *base;
    struct evhttp *http;
    unsigned port;
    struct site *site;
};

static void free_body(const void *data, size_t size, void *allocation)
{
    (void)data;
    (void)size;
    free(allocation);
}

static bool add_headers(struct evkeyvalq *headers, const char *type)
{
    /* The address holds the token, so it must reach neither a cache nor another site. */
    const char *const fields[][2] = {{"Content-Type", type},
                                     {"Cache-Control", "no-store"},
                                     {"Referrer-Policy", "no-referrer"},
                                     {"X-Content-Type-Options", "nosniff"},
                                     {"Cross-Origin-Resource-Policy", "same-origin"}};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (evhttp_add_header(headers, fields[i][0], fields[i][1]) != 0)
            return false;
    return true;
}

static void answer(struct evhttp_request *request, void *context)
{
    struct server *server = context;
    const char *host = evhttp_find_header(evhttp_request_get_input_headers(request), "Host");
    struct reply reply = route_request(server->site, host, evhttp_request_get_uri(request));
    if (!reply.body.failed && add_headers(evhttp_request_get_output_headers(request), reply.type) &&
        evbuffer_add_reference(evhttp_request_get_output_buffer(request), reply.body.data,
                               reply.body.size, free_body, reply.body.data) == 0) {
        evhttp_send_reply(request, reply.status, NULL, NULL);
        return;
    }
    buffer_free(&reply.body);
    evhttp_send_error(request, HTTP_SERVUNAVAIL, "Out of memory");
}

static bool start_listening(struct server *server, unsigned port, struct error *error)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    struct evconnlistener *listener = evconnlistener_new_bind(
        server->base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
        -1, (struct sockaddr *)&address, sizeof address);
    if (!listener)
        return fail_errno(error, "cannot listen on port %u", port);
    if (!evhttp_bind_listener(server->http, listener)) {
        evconnlistener_free(listener);
        return fail_memory(error);
    }
    /* Connections inherit this. Without it, the end of a reply waits 40 ms for an acknowledgment.
     */
    int on = 1;
    evutil_socket_t socket = evconnlistener_get_fd(listener);
    if (setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        getsockname(socket, (struct sockaddr *)&address, &size) != 0)
        return fail_errno(error, "cannot listen on port %u", port);
    server->port = ntohs(address.sin_port);
    return true;
}

struct server *server_new(unsigned port, struct error *error)
{
    struct server *server = calloc(1, sizeof *server);
    if (!server || !(server->base = event_base_new()) ||
        !(server->http = evhttp_new(server->base))) {
        fail_errno(error, "cannot start a server");
    } else if (start_listening(server, port, error)) {
        evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET);
        evhttp_set_max_headers_size(server->http, MAX_REQUEST_SIZE);
        evhttp_set_max_body_size(server->http, 0);
        evhttp_set_timeout(server->http, IDLE_SECONDS);
        evhttp_set_gencb(server->http, answer, server);
        return server;
    }
    server_free(server);
    return NULL;
}

void server_free(struct server *server)
{
    if (server && server->http)
        evhttp_free(server->http);
    if (server && server->base)
        event_base_free(server->base);
    free(server);
}

unsigned server_port(const struct server *server)
{
    return server->port;
}

bool server_take_site(struct server *server, struct site *site, struct error *error)
{
    unsigned char bytes[TOKEN_LENGTH / 2];
    if (evutil_secure_rng_init() != 0)
        return fail(error, "the system has no random numbers for a token");
    evutil_secure_rng_get_bytes(bytes, sizeof bytes);
    for (size_t i = 0; i < sizeof bytes; i++)
        (void)snprintf(site->token + 2 * i, sizeof "ff", "%02x", bytes[i]);
    server->site = site;
    return true;
}

bool server_run(struct server *server, struct error *error)
{
    /* A signal handler cancels the options, which also ends the reading of a file. */
    const struct timeval a_while = {.tv_usec = MICROSECONDS_BETWEEN_LOOKS};
    while (!server->site->run.options->cancelled)
        if (event_base_loopexit(server->base, &a_while) != 0 ||
            event_base_dispatch(server->base) != 0)
            return fail(error, "the server has failed");
    return true;
}

#endif
