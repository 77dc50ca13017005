/* Server reflection, over the door's own services and the typed ones of this worker. The two
 * versions of the protocol have the same messages. */
#include <stdlib.h>

#include "grpc/health/v1/health.schema.h"
#include "grpc/reflection/v1/reflection.schema.h"
#include "muster/v1/worker.schema.h"
#include "rpc/door/visit.h"

#define ASKS(name) GRPC__REFLECTION__V1__SERVER_REFLECTION_REQUEST__MESSAGE_REQUEST_##name
#define GIVES(name) GRPC__REFLECTION__V1__SERVER_REFLECTION_RESPONSE__MESSAGE_RESPONSE_##name

typedef Grpc__Reflection__V1__ServerReflectionRequest question;
typedef Grpc__Reflection__V1__ServerReflectionResponse answer;
typedef Grpc__Reflection__V1__ServiceResponse entry;

static const struct {
    const char *name;
    const muster_schema *schema;
} own[MU_DOOR_SERVICES] = {
    {"muster.v1.Worker", &muster_v1_worker_schema},
    {"grpc.health.v1.Health", &grpc_health_v1_health_schema},
    {"grpc.reflection.v1.ServerReflection", &grpc_reflection_v1_reflection_schema},
};

muster_status mu_reflection_init(mu_door *door, mu_error *error) {
    for (size_t i = 0; i < MU_DOOR_SERVICES; i++) {
        mu_service *service = &door->services[i];
        *service = (mu_service){.next = i + 1 < MU_DOOR_SERVICES ? service + 1 : NULL,
                                .name = own[i].name,
                                .schema = mu_schema_new(own[i].schema, error)};
        if (!service->schema)
            return error->status;
    }
    return MUSTER_OK;
}

void mu_reflection_destroy(mu_door *door) {
    for (size_t i = 0; i < MU_DOOR_SERVICES; i++)
        mu_schema_free(door->services[i].schema);
}

/* The door's services, and then the agent's. */
static const mu_service *after(const mu_door *door, const mu_service *service) {
    bool last_own = service == &door->services[MU_DOOR_SERVICES - 1];
    return last_own ? mu_service_first(door->agent) : service->next;
}

#define each_service(service, door)                                                                \
    for (const mu_service *(service) = (door)->services; (service);                                \
         (service) = after(door, service))

bool mu_reflection_has_service(const mu_door *door, const char *name) {
    each_service(service, door) {
        if (strcmp(service->name, name) == 0)
            return true;
    }
    return false;
}

static void send_error(mu_visit *visit, answer reply, mu_grpc_code code, const char *text) {
    Grpc__Reflection__V1__ErrorResponse error = GRPC__REFLECTION__V1__ERROR_RESPONSE__INIT;
    error.error_code = (int32_t)code;
    error.error_message = (char *)text;
    reply.message_response_case = GIVES(ERROR_RESPONSE);
    reply.error_response = &error;
    mu_visit_write(visit, &reply.base);
}

static void send_services(mu_visit *visit, answer reply) {
    size_t count = 0;
    each_service(service, visit->door) {
        count++;
    }
    Grpc__Reflection__V1__ListServiceResponse list =
        GRPC__REFLECTION__V1__LIST_SERVICE_RESPONSE__INIT;
    list.service = calloc(count + 1, sizeof(void *) + sizeof(entry));
    if (!list.service) {
        send_error(visit, reply, MU_GRPC_RESOURCE_EXHAUSTED, "the worker is out of memory");
        return;
    }
    entry *next = (void *)(list.service + count);
    each_service(service, visit->door) {
        /* Tools give up on a listed service that cannot be described. */
        if (!service->schema || list.n_service == count)
            continue;
        grpc__reflection__v1__service_response__init(next);
        next->name = (char *)service->name;
        list.service[list.n_service++] = next++;
    }
    reply.message_response_case = GIVES(LIST_SERVICES_RESPONSE);
    reply.list_services_response = &list;
    mu_visit_write(visit, &reply.base);
    free(list.service);
}

/* Adds a file and all that it imports, each once. False without memory. */
static bool gather(Grpc__Reflection__V1__FileDescriptorResponse *files, const mu_schema *schema,
                   const mu_schema_file *file) {
    size_t count = files->n_file_descriptor_proto;
    for (size_t i = 0; i < count; i++)
        if (files->file_descriptor_proto[i].data == file->bytes)
            return true;
    ProtobufCBinaryData *grown = realloc(files->file_descriptor_proto, (count + 1) * sizeof *grown);
    if (!grown)
        return false;
    grown[count] = (ProtobufCBinaryData){file->size, (uint8_t *)file->bytes};
    files->file_descriptor_proto = grown;
    files->n_file_descriptor_proto++;
    for (size_t i = 0; i < file->import_count; i++) {
        const mu_schema_file *import = mu_schema_find_file(schema, file->imports[i]);
        if (import && !gather(files, schema, import))
            return false;
    }
    return true;
}

static void send_file(mu_visit *visit, answer reply, const char *name,
                      const mu_schema_file *(*find)(const mu_schema *schema, const char *name)) {
    each_service(service, visit->door) {
        const mu_schema_file *file = find(service->schema, name);
        if (!file)
            continue;
        Grpc__Reflection__V1__FileDescriptorResponse files =
            GRPC__REFLECTION__V1__FILE_DESCRIPTOR_RESPONSE__INIT;
        reply.message_response_case = GIVES(FILE_DESCRIPTOR_RESPONSE);
        reply.file_descriptor_response = &files;
        if (gather(&files, service->schema, file))
            mu_visit_write(visit, &reply.base);
        else
            send_error(visit, reply, MU_GRPC_RESOURCE_EXHAUSTED, "the worker is out of memory");
        free(files.file_descriptor_proto);
        return;
    }
    send_error(visit, reply, MU_GRPC_NOT_FOUND, "no schema on this worker has that name");
}

static void on_request(mu_visit *visit) {
    question *request =
        mu_visit_unpack(visit, &grpc__reflection__v1__server_reflection_request__descriptor);
    if (!request)
        return;
    answer reply = GRPC__REFLECTION__V1__SERVER_REFLECTION_RESPONSE__INIT;
    reply.valid_host = request->host;
    reply.original_request = request;
    switch (request->message_request_case) {
    case ASKS(LIST_SERVICES):
        send_services(visit, reply);
        break;
    case ASKS(FILE_BY_FILENAME):
        send_file(visit, reply, request->file_by_filename, mu_schema_find_file);
        break;
    case ASKS(FILE_CONTAINING_SYMBOL):
        send_file(visit, reply, request->file_containing_symbol, mu_schema_find_symbol);
        break;
    case ASKS(FILE_CONTAINING_EXTENSION):
    case ASKS(ALL_EXTENSION_NUMBERS_OF_TYPE):
        send_error(visit, reply, MU_GRPC_NOT_FOUND, "protobuf-c has no extensions");
        break;
    default:
        send_error(visit, reply, MU_GRPC_INVALID_ARGUMENT, "the request asks for nothing");
    }
}

static void on_written(mu_visit *visit) {
    visit->door->grpc->read(visit->exchange);
}

const mu_method mu_method_reflect = {
    .on_request = on_request, .on_written = on_written, .reads_many = true};
