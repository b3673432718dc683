// Sends as a program that uses libnats directly would: each message has an identity, and is stored before the next.
// usage: plain_nats URL SUBJECT COUNT. Prints the microseconds for each. The subject's stream must exist.
#include <nats/nats.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

void check(natsStatus status) {
    if (status == NATS_OK) return;
    std::fprintf(stderr, "%s\n", natsStatus_GetText(status));
    std::exit(1);
}

}  // namespace

int main(int count_of_arguments, char** arguments) {
    if (count_of_arguments != 4) return 2;
    const char* const subject = arguments[2];
    const int count = std::atoi(arguments[3]);
    natsOptions* options = nullptr;
    natsConnection* connection = nullptr;
    jsCtx* jetstream = nullptr;
    check(natsOptions_Create(&options));
    check(natsOptions_SetURL(options, arguments[1]));
    check(natsOptions_SetSendAsap(options, true));
    check(natsConnection_Connect(&connection, options));
    check(natsConnection_JetStream(&jetstream, connection, nullptr));

    const auto start = std::chrono::steady_clock::now();
    for (int number = 0; number < count; ++number) {
        const std::string identity = std::to_string(number);
        jsPubOptions publishing;
        check(jsPubOptions_Init(&publishing));
        publishing.MsgId = identity.c_str();
        check(js_Publish(nullptr, jetstream, subject, &number, sizeof number, &publishing, nullptr));
    }
    const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
    std::printf("%f\n", taken.count() / count);
    jsCtx_Destroy(jetstream);
    natsConnection_Destroy(connection);
    natsOptions_Destroy(options);
}
