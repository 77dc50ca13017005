/* A worker that calls the next and says who it is, for real launchers to start. With an argument,
 * rank 1 makes that file if it is missing, and then fails in the middle of the job. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include <muster/launcher.h>
#include <muster/muster.h>

static void answer(muster_request *request, void *context) {
    muster_reply(request, NULL);
}

int main(int count, char **arguments) {
    muster_agent *agent = muster_agent_new(NULL);
    muster_launcher launcher;
    muster_worker next;
    bool failed = !agent || muster_launcher_read(&launcher) ||
                  muster_register(agent, "answer", answer, NULL, NULL) || muster_join(agent);
    int rank = muster_rank(agent), size = muster_world_size(agent);
    if (!failed && rank == 1 && count > 1 && open(arguments[1], O_CREAT | O_EXCL, 0600) >= 0)
        _exit(3);
    failed = failed || muster_worker_by_rank(agent, (rank + 1) % size, &next) ||
             muster_call(agent, next.name, "answer", NULL, NULL, NULL) || muster_shutdown(agent);
    if (failed)
        fprintf(stderr, "worker: %s\n", muster_last_error()->message);
    else
        printf("%s: rank %d of %d, local rank %d, %s %d, store %s\n",
               launcher.name ? launcher.name : "alone", rank, size, muster_local_rank(agent),
               muster_role(agent), muster_role_index(agent),
               muster_store_url(muster_agent_store(agent)));
    muster_agent_free(agent);
    return failed;
}
