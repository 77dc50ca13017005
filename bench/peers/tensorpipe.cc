/* Calls through TensorPipe with no thread hand-off: both ends work from its callbacks, which run
 * one at a time. "shm" uses its shared-memory transport and cross-memory attach; "tcp" uses libuv.
 */
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <functional>
#include <future>
#include <memory>
#include <string>

#include <tensorpipe/tensorpipe.h>

extern "C" {
#include "pair.h"
}

namespace {

bool same_host;

void check(bool ok, const char *complaint) {
    if (!ok) {
        fail("%s", complaint);
        std::_Exit(EXIT_FAILURE);
    }
}

void check(const tensorpipe::Error &error) {
    if (error)
        check(false, error.what().c_str());
}

/* Lives until the process ends. */
tensorpipe::Context &make_context() {
    static tensorpipe::Context context;
    context.registerTransport(0, "uv", tensorpipe::transport::uv::create());
    context.registerChannel(0, "basic", tensorpipe::channel::basic::create());
    if (same_host) {
        auto transport = tensorpipe::transport::shm::create();
        auto channel = tensorpipe::channel::cma::create();
        check(transport->isViable() && channel->isViable(),
              "this host forbids shared memory or cross-memory attach");
        context.registerTransport(1, "shm", transport);
        context.registerChannel(1, "cma", channel);
    }
    return context;
}

/* One end of a pipe. Messages arrive in order, so each has a slot that follows from its number. */
class End {
  public:
    using Receiver = std::function<void(const question &)>;

    End(std::shared_ptr<tensorpipe::Pipe> pipe, unsigned char *bulk, Receiver receiver)
        : pipe_(std::move(pipe)), bulk_(bulk), receiver_(std::move(receiver)) {
        receive();
    }

    /* Both are lent until the other end has received them. */
    void send(const question &head, unsigned char *bulk) {
        tensorpipe::Message message;
        message.payloads.push_back({const_cast<question *>(&head), sizeof head, {}});
        if (bulk && head.bulk_size)
            message.tensors.push_back({tensorpipe::CpuBuffer{bulk},
                                       head.bulk_size,
                                       tensorpipe::Device(tensorpipe::kCpuDeviceType, 0),
                                       {}});
        pipe_->write(std::move(message), [](const tensorpipe::Error &) {});
    }

  private:
    void receive() {
        pipe_->readDescriptor(
            [this](const tensorpipe::Error &error, const tensorpipe::Descriptor &descriptor) {
                /* The pipe breaks when the callee is killed, at the end. */
                if (!error)
                    read(descriptor);
            });
    }

    void read(const tensorpipe::Descriptor &descriptor) {
        question *head = &inbox_[received_++ % inbox_.size()];
        check(descriptor.payloads.size() == 1 && descriptor.payloads[0].length == sizeof *head,
              "a message has the wrong size");
        tensorpipe::Allocation allocation;
        allocation.payloads.push_back({head});
        if (!descriptor.tensors.empty())
            allocation.tensors.push_back({tensorpipe::CpuBuffer{bulk_}});
        pipe_->read(std::move(allocation), [this, head](const tensorpipe::Error &error) {
            check(error);
            receiver_(*head);
        });
        receive();
    }

    std::shared_ptr<tensorpipe::Pipe> pipe_;
    unsigned char *bulk_;
    Receiver receiver_;
    std::array<question, MAX_WIDTH> inbox_{};
    size_t received_ = 0;
};

void serve() {
    static std::unique_ptr<unsigned char[]> bulk(new unsigned char[MAX_BULK]);
    static std::unique_ptr<End> end;
    std::vector<std::string> urls = {"uv://127.0.0.1:0"};
    if (same_host)
        urls.emplace_back("shm://");
    auto listener = make_context().listen(urls);
    listener->accept([](const tensorpipe::Error &error, std::shared_ptr<tensorpipe::Pipe> pipe) {
        check(error);
        end = std::make_unique<End>(std::move(pipe), bulk.get(), [](const question &asked) {
            check(bulk_matches(&asked, 0, bulk.get(), asked.bulk_size),
                  "the data differs from what was pushed");
            end->send(asked, nullptr);
        });
    });
    const std::string &address = listener->address("uv");
    pair_announce(std::stoi(address.substr(address.rfind(':') + 1)));
    for (;;)
        pause();
}

class Caller {
  public:
    explicit Caller(int port)
        : end_(make_context().connect("uv://127.0.0.1:" + std::to_string(port)), nullptr,
               [this](const question &answer) { take(answer); }) {
    }

    /* This thread sends the first call alone, so that it never shares the trial with a callback. */
    bool carry(trial *current) {
        trial_ = current;
        std::promise<void> done;
        std::future<void> finished = done.get_future();
        done_ = std::move(done);
        if (ask())
            finished.wait();
        return true;
    }

  private:
    bool ask() {
        question &next = window_[asked_ % window_.size()];
        if (!trial_ask(trial_, &next))
            return false;
        asked_++;
        end_.send(next, trial_->bulk);
        return true;
    }

    void take(const question &answer) {
        if (!trial_answer(trial_, &window_[answered_++ % window_.size()], &answer, sizeof answer))
            std::_Exit(EXIT_FAILURE);
        while (asked_ - answered_ < trial_->width && ask())
            continue;
        if (asked_ == answered_)
            std::promise<void>(std::move(done_)).set_value();
    }

    trial *trial_ = nullptr;
    std::array<question, MAX_WIDTH> window_{};
    size_t asked_ = 0;
    size_t answered_ = 0;
    std::promise<void> done_;
    End end_;
};

carrier connect_to(int port) {
    static Caller caller(port);
    return {[](trial *current, void *) { return caller.carry(current); }, nullptr};
}

} // namespace

int main(int argc, char **argv) {
    std::string transport = argc > 1 ? argv[1] : "";
    if (transport != "shm" && transport != "tcp") {
        fail("the first argument is shm or tcp");
        return EXIT_USAGE;
    }
    same_host = transport == "shm";
    pair_main(argc - 1, argv + 1, {serve, connect_to});
}
