package server

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	"github.com/stockshard/stockshard/internal/access"
	"github.com/stockshard/stockshard/internal/admission"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// A method is how the server treats the calls of one RPC.
type method struct {
	role  access.Role // the lowest role that may call it
	class admission.Class
	// rateLimited says that the operator's rate limits cover it.
	rateLimited bool
	// large says that its request may have maxLargeRequestBytes, and not only maxRequestBytes.
	large bool
	// finite marks a stream that ends by itself, so that a graceful stop waits for it.
	finite bool
	// carriesCommands marks a call that is made of commands, each of which is authorized, admitted and counted
	// as a call of its own method. The call itself skips admission, and is counted only if it fails.
	carriesCommands bool
}

// methods has every RPC that the server serves. On a server with credentials, an RPC that is
// missing here is refused to everyone. A stream takes no budget, so it needs no class.
var methods = map[string]method{
	pb.StockService_Reserve_FullMethodName:       {role: access.Caller, class: admission.Purchase, rateLimited: true},
	pb.StockService_Submit_FullMethodName:        {role: access.Caller, class: admission.Purchase, rateLimited: true},
	pb.StockService_Amend_FullMethodName:         {role: access.Caller, class: admission.Purchase, rateLimited: true},
	pb.StockService_Cancel_FullMethodName:        {role: access.Caller, class: admission.Finish, rateLimited: true},
	pb.StockService_Extend_FullMethodName:        {role: access.Caller, class: admission.Finish, rateLimited: true},
	pb.StockService_ReturnTickets_FullMethodName: {role: access.Caller, class: admission.Finish, rateLimited: true},
	pb.StockService_Transfer_FullMethodName:      {role: access.Caller, class: admission.Finish, rateLimited: true},
	pb.StockService_CheckIn_FullMethodName:       {role: access.Caller, class: admission.Finish, rateLimited: true},
	// Confirm is never rate limited, because its buyer has paid.
	pb.StockService_Confirm_FullMethodName: {role: access.Caller, class: admission.Finish},
	pb.StockService_Batch_FullMethodName:   {role: access.Reader, carriesCommands: true},

	pb.StockService_GetAvailability_FullMethodName:      {role: access.Reader, class: admission.Cached, rateLimited: true},
	pb.StockService_BatchGetAvailability_FullMethodName: {role: access.Reader, class: admission.Cached, rateLimited: true},
	pb.StockService_GetSeats_FullMethodName:             {role: access.Reader, class: admission.Cached, rateLimited: true},
	pb.StockService_GetReservation_FullMethodName:       {role: access.Reader, class: admission.Lookup, rateLimited: true},
	pb.StockService_ListReservations_FullMethodName:     {role: access.Reader, class: admission.Lookup, rateLimited: true},
	pb.StockService_PullChanges_FullMethodName:          {role: access.Caller, class: admission.Lookup, rateLimited: true},
	pb.StockService_WatchReservation_FullMethodName:     {role: access.Reader, rateLimited: true},
	pb.StockService_WatchChanges_FullMethodName:         {role: access.Reader, rateLimited: true},

	pb.AdminService_GetEvent_FullMethodName:           {role: access.Reader, class: admission.Control},
	pb.AdminService_ListEvents_FullMethodName:         {role: access.Reader, class: admission.Control},
	pb.AdminService_GetTotals_FullMethodName:          {role: access.Reader, class: admission.Control},
	pb.AdminService_ApplyEvent_FullMethodName:         {role: access.Admin, class: admission.Control, large: true},
	pb.AdminService_AdjustStock_FullMethodName:        {role: access.Admin, class: admission.Control},
	pb.AdminService_AddCodes_FullMethodName:           {role: access.Admin, class: admission.Control, large: true},
	pb.AdminService_RevokeCodes_FullMethodName:        {role: access.Admin, class: admission.Control, large: true},
	pb.AdminService_VoidOrders_FullMethodName:         {role: access.Admin, class: admission.Control},
	pb.AdminService_GetSettlement_FullMethodName:      {role: access.Admin, class: admission.Control},
	pb.AdminService_SetShardCount_FullMethodName:      {role: access.Admin, class: admission.Control},
	pb.AdminService_SetPaused_FullMethodName:          {role: access.Admin, class: admission.Control},
	pb.AdminService_Audit_FullMethodName:              {role: access.Admin, class: admission.Control},
	pb.AdminService_ListConsumers_FullMethodName:      {role: access.Admin, class: admission.Control},
	pb.AdminService_DeleteConsumer_FullMethodName:     {role: access.Admin, class: admission.Control},
	pb.AdminService_ListHistory_FullMethodName:        {role: access.Admin, class: admission.Control},
	pb.AdminService_DeleteEvent_FullMethodName:        {role: access.Admin, class: admission.Control},
	pb.AdminService_EraseUser_FullMethodName:          {role: access.Admin, class: admission.Control},
	pb.AdminService_CheckDatabase_FullMethodName:      {role: access.Admin, class: admission.Control},
	pb.AdminService_ListRateLimits_FullMethodName:     {role: access.Admin, class: admission.Control},
	pb.AdminService_SetRateLimit_FullMethodName:       {role: access.Admin, class: admission.Control},
	pb.AdminService_RemoveRateLimit_FullMethodName:    {role: access.Admin, class: admission.Control},
	pb.AdminService_ExportReservations_FullMethodName: {role: access.Admin, finite: true},

	grpc_health_v1.Health_Check_FullMethodName: {role: access.Anyone},
	grpc_health_v1.Health_List_FullMethodName:  {role: access.Anyone},
	grpc_health_v1.Health_Watch_FullMethodName: {role: access.Anyone},

	grpc_reflection_v1.ServerReflection_ServerReflectionInfo_FullMethodName:      {role: access.Reader},
	grpc_reflection_v1alpha.ServerReflection_ServerReflectionInfo_FullMethodName: {role: access.Reader},
}

// classFor returns the priority of a call. Admission never refuses a Control call, so only an
// admin's call keeps that class, and anyone else's counts as a look-up. Otherwise a reader could
// flood the replica with them.
func classFor(ctx context.Context, class admission.Class) admission.Class {
	if class == admission.Control && !hasRole(ctx, access.Admin) {
		return admission.Lookup
	}
	return class
}

// shortName turns /stockshard.v1.StockService/Reserve into Reserve.
func shortName(fullMethod string) string {
	return fullMethod[strings.LastIndexByte(fullMethod, '/')+1:]
}

// isOurs reports whether a method is stockshard's own, and not one of health or reflection.
func isOurs(fullMethod string) bool { return strings.HasPrefix(fullMethod, "/stockshard.") }

// limitedMethods returns the names of the methods that a rate limit may cover.
func limitedMethods() (names []string) {
	for fullMethod, m := range methods {
		if m.rateLimited {
			names = append(names, shortName(fullMethod))
		}
	}
	slices.Sort(names)
	return names
}

// orderMethods returns the names of the methods that place or change an order.
func orderMethods() (names []string) {
	for fullMethod, m := range methods {
		if m.role == access.Caller && (m.class == admission.Purchase || m.class == admission.Finish) {
			names = append(names, shortName(fullMethod))
		}
	}
	return names
}
