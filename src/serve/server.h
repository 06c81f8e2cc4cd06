/* The HTTP server of `tracefix view`. It listens on 127.0.0.1, and only reads. */
#ifndef SERVE_SERVER_H
#define SERVE_SERVER_H

#include "serve/site.h"

struct server;

/* Starts to listen on a port, or with 0 on any that is free. NULL after setting the error. */
struct server *server_new(unsigned port, struct error *error);
/* It takes NULL too. */
void server_free(struct server *server);

unsigned server_port(const struct server *server);

/* Gives a site its token, and makes it what the server serves. */
bool server_take_site(struct server *server, struct site *site, struct error *error);

/* Answers requests until the site's options are cancelled. The program must ignore SIGPIPE. */
bool server_run(struct server *server, struct error *error);

#endif
