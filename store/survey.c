/* A look at a job's members and at who waits for whom. The service's thread only. */
#include <stdlib.h>
#include <string.h>

#include "store/state.h"

static void append(mu_survey *survey, const char *bytes, size_t size) {
    if (survey->text)
        memcpy(survey->text + survey->size, bytes, size);
    survey->size += size;
    if (survey->entries)
        survey->entries[survey->count - 1].value.len += size;
}

void mu_survey_begin_entry(mu_survey *survey, const char *key) {
    if (survey->entries)
        survey->entries[survey->count] = (Mu__Store__Entry){
            .base = PROTOBUF_C_MESSAGE_INIT(&mu__store__entry__descriptor),
            .key = (char *)key,
            .value.data = (uint8_t *)survey->text + survey->size,
        };
    survey->count++;
}

void mu_survey_add_worker(mu_survey *survey, const char *name, bool arrived) {
    append(survey, arrived ? "+" : "-", 1);
    append(survey, name, strlen(name));
    append(survey, "\n", 1);
}

void mu_survey_end_entry(mu_survey *survey) {
    append(survey, "", 1);
}

static void write_entries(mu_survey *survey, const mu_epoch *epoch) {
    survey->count = survey->size = 0;
    mu_barriers_survey(epoch, survey);
    mu_votes_survey(epoch, survey);
}

/* Only here does a member's process cross the wire, so that a look-up stays short. */
static Mu__Store__Member describe(const mu_seat *seat) {
    Mu__Store__Member member = seat->member;
    member.host = seat->host;
    member.pid = seat->pid;
    return member;
}

muster_status mu_serve_survey(mu_guest *guest, const mu_wire_request *request, mu_error *error) {
    const mu_epoch *epoch = guest->job->current;
    mu_survey survey = {0};
    write_entries(&survey, epoch);
    survey.text = malloc(survey.size + 1);
    survey.entries = malloc((survey.count + 1) * sizeof *survey.entries);
    Mu__Store__Member *members = malloc((epoch->rank_limit + 1) * sizeof *members);
    mu_wire_answer answer = MU__STORE__ANSWER__INIT;
    answer.entries = malloc((survey.count + 1) * sizeof(void *));
    answer.members = malloc((epoch->rank_limit + 1) * sizeof(void *));
    bool has_room = survey.text && survey.entries && members && answer.entries && answer.members;
    if (has_room) {
        write_entries(&survey, epoch);
        for (; answer.n_entries < survey.count; answer.n_entries++)
            answer.entries[answer.n_entries] = &survey.entries[answer.n_entries];
        for (size_t rank = 0; rank < epoch->rank_limit; rank++) {
            if (!epoch->ranks[rank])
                continue;
            members[rank] = describe(epoch->ranks[rank]);
            answer.members[answer.n_members++] = &members[rank];
        }
        answer.number = epoch->world_size;
        mu_guest_answer(guest, request->id, &answer);
    }
    free(survey.text);
    free(survey.entries);
    free(members);
    free(answer.entries);
    free(answer.members);
    return has_room ? MUSTER_OK : mu_error_no_memory(error);
}
