/* A worker of a Gloo job, which connects every pair of workers before any of them can talk. It is
 * started by `muster run`, as Muster's workers are, and takes only its rank and the job's size. */
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include <gloo/allreduce.h>
#include <gloo/allreduce_halving_doubling.h>
#include <gloo/allreduce_ring_chunked.h>
#include <gloo/barrier.h>
#include <gloo/rendezvous/context.h>
#include <gloo/transport/tcp/device.h>

extern "C" {
#include "complain.h"
#include "hold.h"
#include "reduction.h"
#include "statistics.h"
}

namespace {

constexpr std::chrono::minutes patience(10);
constexpr uint64_t message_slot = 1;

/* A rendezvous in shared memory, where a waiter sleeps until its key is set. Gloo's own stores
 * poll, which would make it look slower than it need be. Each worker sets two keys, "R" and
 * "rank_R". */
class MemoryStore : public gloo::rendezvous::Store {
  public:
    MemoryStore(const char *path, size_t workers)
        : stride_(sizeof(Slot) + (workers + 2) * gloo::transport::Address::kMaxByteSize),
          slots_(2 * workers) {
        int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        insist(file >= 0 && ftruncate(file, stride_ * slots_) == 0, "open the rendezvous file");
        memory_ = mmap(nullptr, stride_ * slots_, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        insist(memory_ != MAP_FAILED, "map the rendezvous file");
        close(file);
    }

    ~MemoryStore() override {
        munmap(memory_, stride_ * slots_);
    }

    void set(const std::string &key, const std::vector<char> &value) override {
        Slot &slot = find(key);
        if (slot.ready || value.size() > stride_ - sizeof slot)
            throw std::runtime_error("cannot set \"" + key + "\"; use a new rendezvous file");
        slot.size = value.size();
        std::memcpy(slot.bytes(), value.data(), value.size());
        slot.ready = 1;
        syscall(SYS_futex, &slot.ready, FUTEX_WAKE, INT_MAX);
    }

    std::vector<char> get(const std::string &key) override {
        wait({key});
        Slot &slot = find(key);
        return {slot.bytes(), slot.bytes() + slot.size};
    }

    void wait(const std::vector<std::string> &keys) override {
        const timespec limit = {std::chrono::seconds(patience).count(), 0};
        for (const std::string &key : keys)
            for (Slot &slot = find(key); !slot.ready;)
                if (syscall(SYS_futex, &slot.ready, FUTEX_WAIT, 0, &limit) && errno == ETIMEDOUT)
                    throw std::runtime_error("nobody set \"" + key + "\"");
    }

  private:
    struct Slot {
        std::atomic<uint32_t> ready;
        uint32_t size;

        char *bytes() {
            return reinterpret_cast<char *>(this + 1);
        }
    };

    Slot &find(const std::string &key) {
        size_t digits = key.find_first_of("0123456789");
        size_t index = 2 * std::stoul(key.substr(digits)) + (digits ? 1 : 0);
        if (index >= slots_)
            throw std::runtime_error("no worker has the key \"" + key + "\"");
        return *reinterpret_cast<Slot *>(static_cast<char *>(memory_) + index * stride_);
    }

    size_t stride_;
    size_t slots_;
    void *memory_;
};

/* Gloo listens on a port for each pair, so one address runs out at about 170 workers. */
std::string loopback_address(int rank) {
    return "127.1." + std::to_string(rank / 250) + "." + std::to_string(rank % 250 + 1);
}

void meet(const std::shared_ptr<gloo::Context> &context) {
    gloo::BarrierOptions options(context);
    gloo::barrier(options);
}

/* Sends one word to each of the next `reach` ranks, and checks one from each of those before. */
void exchange(gloo::Context &context, int reach, int round) {
    std::vector<uint64_t> sent(reach), received(reach);
    auto outgoing = context.createUnboundBuffer(sent.data(), reach * sizeof(uint64_t));
    auto incoming = context.createUnboundBuffer(received.data(), reach * sizeof(uint64_t));
    auto before = [&](int i) { return (context.rank + context.size - 1 - i) % context.size; };
    for (int i = 0; i < reach; i++) {
        int after = (context.rank + 1 + i) % context.size;
        sent[i] = mix(mix(context.rank, after), round);
        incoming->recv(before(i), message_slot, i * sizeof(uint64_t), sizeof(uint64_t));
        outgoing->send(after, message_slot, i * sizeof(uint64_t), sizeof(uint64_t));
    }
    for (int i = 0; i < reach; i++) {
        incoming->waitRecv();
        outgoing->waitSend();
    }
    for (int i = 0; i < reach; i++)
        if (received[i] != mix(mix(before(i), context.rank), round))
            throw std::runtime_error("rank " + std::to_string(before(i)) + " sent a wrong word");
}

std::shared_ptr<gloo::Context> join(int rank, int workers, const char *path) {
    gloo::transport::tcp::attr attributes;
    attributes.hostname = loopback_address(rank);
    attributes.ai_family = AF_INET;
    auto device = gloo::transport::tcp::CreateDevice(attributes);
    auto context = std::make_shared<gloo::rendezvous::Context>(rank, workers);
    context->setTimeout(patience);
    MemoryStore store(path, workers);
    context->connectFullMesh(store, device);
    return context;
}

void run_shape(int rank, int workers, bool dense, const char *path, int rounds,
               double hold_seconds) {
    double start = now();
    auto context = join(rank, workers, path);
    double joined = now();
    int reach = dense ? workers - 1 : std::min(1, workers - 1);
    for (int round = 0; round < rounds; round++)
        exchange(*context, reach, round);
    if (hold_seconds > 0)
        meet(context);
    double called = now();
    if (hold_seconds > 0)
        hold(hold_seconds, rank == 0);

    double released = now();
    meet(context);
    context.reset();
    if (rank == 0)
        std::printf("{\"workers\": %d, \"calls\": %d, \"join_s\": %.6f, \"call_s\": %.6f, "
                    "\"shutdown_s\": %.6f}\n",
                    workers, workers * reach * rounds, joined - start, called - joined,
                    now() - released);
}

/* Gloo's own sum is a plain loop. This one has the widest vectors that the machine does. */
#ifdef __x86_64__
__attribute__((target_clones("avx2", "default")))
#endif
void add(float *sums, const float *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        sums[i] += values[i];
}

using Step = std::function<void()>;

/* Through gloo::allreduce(), as PyTorch does. */
Step prepare_function(const std::shared_ptr<gloo::Context> &context, std::vector<float> &values,
                      gloo::AllreduceOptions::Algorithm algorithm, size_t segment) {
    auto options = std::make_shared<gloo::AllreduceOptions>(context);
    options->setAlgorithm(algorithm);
    options->setMaxSegmentSize(segment);
    options->setOutput(values.data(), values.size());
    options->setReduceFunction([](void *sums, const void *left, const void *right, size_t count) {
        if (sums == left)
            add(static_cast<float *>(sums), static_cast<const float *>(right), count);
        else
            gloo::sum<float>(sums, left, right, count);
    });
    return [options] { gloo::allreduce(*options); };
}

/* Through one of the classes that bind their buffers once. */
template <typename Algorithm>
Step prepare_class(const std::shared_ptr<gloo::Context> &context, std::vector<float> &values) {
    static const gloo::ReductionFunction<float> sum(gloo::SUM, add);
    auto algorithm = std::make_shared<Algorithm>(context, std::vector<float *>{values.data()},
                                                 static_cast<int>(values.size()), &sum);
    return [algorithm] { algorithm->run(); };
}

Step prepare(const std::shared_ptr<gloo::Context> &context, std::vector<float> &values,
             const std::string &name) {
    using Algorithm = gloo::AllreduceOptions::Algorithm;
    if (name == "ring")
        return prepare_function(context, values, Algorithm::RING, 1 << 20);
    if (name == "ring-4MiB")
        return prepare_function(context, values, Algorithm::RING, 4 << 20);
    if (name == "bcube")
        return prepare_function(context, values, Algorithm::BCUBE, 1 << 20);
    if (name == "ring-chunked")
        return prepare_class<gloo::AllreduceRingChunked<float>>(context, values);
    if (name == "halving-doubling")
        return prepare_class<gloo::AllreduceHalvingDoubling<float>>(context, values);
    throw std::runtime_error("there is no algorithm \"" + name +
                             "\"; choose ring, ring-4MiB, bcube, ring-chunked or halving-doubling");
}

struct Reducer {
    std::shared_ptr<gloo::Context> context;
    Step sum;
};

bool sum_values(void *reducer) {
    static_cast<Reducer *>(reducer)->sum();
    return true;
}

bool find_greatest(double *number, void *reducer) {
    gloo::AllreduceOptions options(static_cast<Reducer *>(reducer)->context);
    options.setAlgorithm(gloo::AllreduceOptions::Algorithm::RING);
    options.setTag(1);
    options.setOutput(number, 1);
    options.setReduceFunction(
        static_cast<void (*)(void *, const void *, const void *, size_t)>(gloo::max<double>));
    gloo::allreduce(options);
    return true;
}

void run_allreduce(int rank, int workers, const char *path, int elements, const char *algorithm) {
    std::vector<float> values(elements);
    auto context = join(rank, workers, path);
    Reducer reducer{context, prepare(context, values, algorithm)};
    reduction work{rank,       workers,       values.data(), values.size(),
                   sum_values, find_greatest, &reducer};
    double seconds;
    if (!reduction_time(&work, reduction_rounds(&work), &seconds))
        throw std::runtime_error("the all-reduce failed");
    meet(context);
    if (rank == 0)
        std::printf("{\"workers\": %d, \"elements\": %d, \"pipes\": %d, \"seconds\": %.9f}\n",
                    workers, elements, workers * (workers - 1) / 2, seconds);
}

} // namespace

int main(int argc, char **argv) {
    const char *rank = std::getenv("MUSTER_RANK"), *workers = std::getenv("MUSTER_WORLD_SIZE");
    std::string work = argc == 5 ? argv[1] : "";
    if (!rank || !workers || (work != "ring" && work != "dense" && work != "allreduce")) {
        fail("usage: muster run -n WORKERS -- peer-gloo ring|dense NEW_FILE ROUNDS HOLD_SECONDS\n"
             "       muster run -n WORKERS -- peer-gloo allreduce NEW_FILE ELEMENTS ALGORITHM");
        return EXIT_USAGE;
    }
    hold_prepare();
    try {
        if (work == "allreduce")
            run_allreduce(std::stoi(rank), std::stoi(workers), argv[2], std::stoi(argv[3]),
                          argv[4]);
        else
            run_shape(std::stoi(rank), std::stoi(workers), work == "dense", argv[2],
                      std::stoi(argv[3]), std::stod(argv[4]));
    } catch (const std::exception &error) {
        fail("%s", error.what());
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
