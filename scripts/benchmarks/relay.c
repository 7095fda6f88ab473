/* The least that a proxy can cost: a byte relay with two reads and two writes a request and no parsing.
 * For short messages only. Usage: relay PORT ORIGIN_PORT. compare.py builds and runs it. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

static int poller, peer[65536];
static const int on = 1;

static struct sockaddr_in loopback(const char *port) {
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(atoi(port)), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static void watch(int fd, int other, unsigned mode) {
    peer[fd] = other;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN | mode, {.fd = fd}});
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    struct sockaddr_in own = loopback(argv[1]), origin = loopback(argv[2]);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&own, sizeof own) || listen(listener, 4096)) return 1;
    poller = epoll_create1(0);
    watch(listener, -1, 0);
    for (;;) {
        static struct epoll_event events[256];
        static char bytes[65536];
        for (int i = 0, ready = epoll_wait(poller, events, 256, -1); i < ready; i++) {
            int fd = events[i].data.fd;
            if (fd == listener) {
                int client = accept(listener, NULL, NULL), upstream = socket(AF_INET, SOCK_STREAM, 0);
                if (client < 0 || connect(upstream, (void *)&origin, sizeof origin)) return 1;
                watch(client, upstream, EPOLLET);
                watch(upstream, client, EPOLLET);
                continue;
            }
            ssize_t size = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT);
            if (size > 0) send(peer[fd], bytes, size, MSG_NOSIGNAL);
            if (size == 0) close(fd), close(peer[fd]);
        }
    }
}
