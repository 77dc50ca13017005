/* A survey as JSON, with the names of <muster/inspect.h>. */
#ifndef MU_CLI_INSPECT_SURVEY_JSON_H
#define MU_CLI_INSPECT_SURVEY_JSON_H

#include <cJSON.h>

#include <muster/inspect.h>

cJSON *mu_survey_json(const muster_survey *survey);

#endif
