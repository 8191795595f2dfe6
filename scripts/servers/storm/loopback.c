/* Preloaded into Storm's processes, so that what would listen on every address listens on loopback. */
#include <netinet/in.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int socket, const struct sockaddr *address, socklen_t length) {
    struct sockaddr_in narrowed;
    if (address->sa_family == AF_INET && length == sizeof narrowed) {
        memcpy(&narrowed, address, sizeof narrowed);
        if (narrowed.sin_addr.s_addr == htonl(INADDR_ANY)) {
            narrowed.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        }
        address = (const struct sockaddr *)&narrowed;
    }
    return (int)syscall(SYS_bind, socket, address, length);
}
